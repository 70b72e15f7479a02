"""Several builds and programs in one list: `profile --for`, `check` and the symbol list."""

import os
import re
import shlex
from pathlib import Path

import pytest
from counts import read_llvm_text
from tools import CLANG, GCC, build, capture, encode, etmprof, fails, run

SOURCE = """volatile int sink;
[[gnu::noinline]] void Leaf(int x) { sink = x; }
static inline void Helper(int x) {
  if (x % 5 == 0)
    sink = 5;
}
[[gnu::noinline]] static void Same(int x) {
  if (x % 2 == 0)
    sink = x;
}
[[gnu::noinline]] void Step(int x) {
  // EDIT
  if (x % 10 == 0)
    Leaf(x);
  Helper(x);
  sink = 3;
}
[[gnu::noinline]] void Never() { sink = 9; }
int main(int count, char**) {
  for (int i = 0; i < 1000 * count; ++i) {
    Step(i);
    Same(i);
  }
  if (count > 9) Never();
}
"""
EDITED = SOURCE.replace("// EDIT", "if (x % 4 == 0)\n    sink = 1;")
PROBES = [*CLANG, "-O2", "-g", "-fpseudo-probe-for-profiling"]
LINES = [*CLANG, "-O2", "-g", "-fdebug-info-for-profiling"]
EACH_KIND = pytest.mark.parametrize("command", [PROBES, LINES], ids=["probes", "lines"])


def make(folder, source=SOURCE, command=PROBES, name="app", runs=1, full_path=False):
    """Builds FOLDER/NAME, and records 1000 turns for each of `runs` in FOLDER.data."""
    Path(folder).mkdir()
    Path(folder, f"{name}.cc").write_text(source)
    path = Path(folder, f"{name}.cc").absolute() if full_path else f"{name}.cc"
    run(*command, "-Wl,--as-needed", path, "-o", name, cwd=folder)
    if runs:
        flow = capture(f"{folder}/{name}", *["x"] * (runs - 1))
        run("rm", "-rf", "symdir")
        encode(folder, flow)
        run("rm", "-rf", "symdir")


def profile(*arguments):
    result = etmprof("profile", *arguments, "--symdir", ".", "--format", "llvm-text", "-o", "out")
    heads = dict(re.findall(r"^(\w+)[^:]*:\d+:(\d+)$", Path("out").read_text(), re.M))
    return {name: int(count) for name, count in heads.items()}, result.stderr


@EACH_KIND
def test_another_build_adds_only_where_its_function_is_unchanged(command):
    make("old", command=command, runs=3)
    make("new", EDITED, command)
    assert "--for" in fails("profile", "old.data", "new.data", "--symdir", ".")

    heads, said = profile("old.data", "new.data", "--for", "new/app")
    assert heads["_Z4Stepi"] == 1000 and heads["_ZL4Samei"] == 4000
    assert re.search(r"\d\d\.\d% of app's counts are left out.*Step\(int\)", said)
    assert etmprof("check", "out", "new/app").stdout.startswith("100.0%")
    assert profile("old.data", "new.data", "--for", "old")[0]["_Z4Stepi"] == 3000


def test_the_build_need_not_have_run_and_what_was_inlined_into_a_changed_function_stays():
    make("old", runs=3)
    make("new", EDITED, runs=0)
    heads, _ = profile("old.data", "--for", "new/app")
    assert "_Z4Stepi" not in heads and heads["_ZL6Helperi"] == heads["_ZL4Samei"] == 3000

    etmprof("profile", "old.data", "--symdir", "old", "--for", "new", "--symbol-list", "-o", "out")
    assert cold_functions("new") == {"Never"}


@pytest.mark.parametrize(
    "command, format", [(PROBES, "llvm"), (LINES, "llvm"), ([*GCC, "-O2", "-g"], "gcov")]
)
def test_builds_of_one_source_agree_however_they_were_optimised(command, format):
    make("old", command=command)
    make("new", command=[*command, "-O3", "-funroll-loops"])
    inputs = ["old.data", "new.data", "--symdir", "."]
    assert (
        "counts are left out"
        not in etmprof("profile", *inputs, "--format", format, "-o", "out").stderr
    )


def test_a_static_function_takes_the_name_that_it_has_at_the_targets_path():
    make("old", full_path=True)
    make("new", full_path=True, runs=0)
    profile("old.data", "--for", "old/app")
    said = etmprof("check", "out", "new/app", status=1).stdout
    assert "another path" in said and "Same" in said and "gone" not in said

    assert "counts are left out" not in profile("old.data", "--for", "new/app")[1]
    (symbol,) = re.findall(r"_ZL4Samei\S+", run("llvm-nm-22", "new/app").stdout)
    assert (symbol, "1") in {key[:2] for key in read_llvm_text(Path("out").read_text())}


@pytest.mark.parametrize("other", ["cron", "app"], ids=["two-names", "one-name"])
def test_one_program_never_gets_anothers_counts(other):
    make("one")
    Path("two").mkdir()
    build("two/other", SOURCE, *PROBES)
    Path("two/other").rename(f"two/{other}")
    encode("two", capture(f"two/{other}", "x", "x"))
    assert "different programs" in fails("profile", "one.data", "two.data", "--symdir", ".")

    heads, said = profile("one.data", "two.data", "--for", "one/app")
    assert heads["_Z4Stepi"] == 1000 and "another program" in said
    assert "no counts of any build" in fails("profile", "one.data", "--for", "/bin/true")


def test_a_library_of_another_program_is_left_out():
    for name, turns in ("server", 10), ("cron", 500):
        build(
            f"lib{name}.so",
            "volatile int s; void Work(int x) { s = x; }",
            *PROBES,
            "-shared",
            "-fPIC",
        )
        main = f"void Work(int); int main() {{ for (int i = 0; i < {turns}; ++i) Work(i); }}"
        build(name, main, *PROBES, f"./lib{name}.so", "-Wl,-rpath,$ORIGIN", "-nostdlib++")
        encode(name, capture(name))
    both = ["server.data", "cron.data", "--for", "server"]
    assert profile(*both, "--for", "libserver.so")[0]["_Z4Worki"] == 10
    assert "_Z4Worki" not in profile(*both)[0]
    assert profile("server.data", "--for", "server")[0]["_Z4Worki"] == 10
    assert "no counts" in fails("profile", "server.data", "--symdir", ".", "--for", "cron")


def test_files_of_one_name_stay_apart_when_flags_runs_in_each_folder():
    run("git", "init", "-q")
    names = set()
    for folder in "a", "b":
        Path(folder).mkdir()
        flags = etmprof("flags", "--compiler", CLANG[0], cwd=folder).stdout.split()
        build(str(Path(folder, "u").absolute()), SOURCE, *CLANG[:2], *flags, "-c")
        names.update(re.findall(r"_ZL4Same\S+", run("llvm-nm-22", f"{folder}/u").stdout))
    assert len(names) == 2


def test_a_program_may_be_built_under_another_name():
    make("old")
    make("new", EDITED, runs=0)
    Path("new/app").rename("new/app-2.0")
    assert profile("old.data", "--for", "new/app-2.0")[0]["_ZL4Samei"] == 1000


def test_a_format_of_addresses_takes_the_very_build():
    make("old", runs=3)
    make("new", EDITED)
    flags = ["--symdir", ".", "--format", "profgen", "--for", "new/app"]
    both = etmprof("profile", "old.data", "new.data", *flags, "-o-").stdout
    assert both == etmprof("profile", "new.data", *flags, "-o-").stdout
    assert "that very build" in fails("profile", "old.data", *flags)
    assert "two builds" in fails("profile", "old.data", "--for", "old", "--for", "new")


@pytest.mark.parametrize("flags", [[], ["--md5"], ["--stacks"]], ids=["plain", "md5", "stacks"])
@pytest.mark.parametrize(
    "edited", [EDITED, SOURCE.replace("sink = 5;", "sink = 5;\n  else if (x == 1) sink = 6;")]
)
def test_check_agrees_with_clang(edited, flags):
    make("old")
    etmprof("profile", "old.data", "--for", "old", *flags, "-o", "out")
    use = ["-fprofile-sample-use=../out", "-mllvm", "-report-profile-staleness"]
    Path("new").mkdir()
    Path("new/app.cc").write_text(edited)
    report = run(*PROBES, *use, "app.cc", "-o", "app", cwd="new").stderr
    stale, total = re.search(r"\((\d+)/(\d+)\) of samples .* hash mismatch", report).groups()

    said = etmprof("check", "out", "new", "--fail-under", "0.99", status=1).stdout
    assert float(said.split("%")[0]) == pytest.approx(100 - 100 * int(stale) / int(total), abs=2)
    assert "were edited" in said


@pytest.mark.parametrize(
    "command, flags",
    [
        (LINES, []),
        ([*GCC, "-O2", "-g"], ["--format=gcov"]),
        ([*GCC, "-O2", "-g"], ["--format=gcov", "--gcc-version=16"]),
    ],
    ids=["clang", "gcc", "gcc-16"],
)
def test_check_sees_lines_that_moved_and_functions_that_are_gone(command, flags):
    make("old", command=command)
    make("new", EDITED.replace("Same", "Other"), command, runs=0)
    etmprof("profile", "old.data", "--for", "old", *flags, "-o", "out")
    assert etmprof("check", "out", "old").stdout == "100.0% of the profile's weight applies.\n"
    said = etmprof("check", "out", "new", status=1).stdout
    assert re.search(r"changed: .*Step", said) and re.search(r"gone: .*Same", said)

    assert "two builds" in etmprof("check", "out", "old", "new", status=1).stderr
    make("shifted", SOURCE.replace("// EDIT", "\n\n"), command, runs=0)
    assert "Step" in etmprof("check", "out", "shifted", status=1).stdout

    Path("cut").write_bytes(Path("out").read_bytes()[:-40])
    assert "cut: " in etmprof("check", "cut", "old", status=1).stderr


def test_check_names_a_build_without_probes():
    make("old")
    make("new", command=[*LINES, "-funique-internal-linkage-names"], runs=0)
    etmprof("profile", "old.data", "--for", "old", "-o", "out")
    assert "without pseudo-probes" in etmprof("check", "out", "new", status=1).stdout


def cold_functions(folder):
    flags = shlex.split(etmprof("flags", "out", "--compiler", shlex.join(CLANG)).stdout)
    text = run(*CLANG[:2], "-O2", *flags, "-ffunction-sections", "-S", "-o-", "app.cc", cwd=folder)
    return set(re.findall(r"\.text\.unlikely\._ZL?\d([A-Z][a-z]+)[iv]", text.stdout))


def test_only_whole_trace_makes_a_function_cold():
    make("old", runs=9)
    write = ["--for", "old/app", "--symbol-list", "-o", "out"]
    etmprof("profile", "old.data", *write)
    assert cold_functions("old") == {"Never"}
    assert "minsize" in etmprof("flags", "out", "--compiler", shlex.join(CLANG)).stdout

    etmprof("merge", "old.data", "--symdir", "old", "--trim", "0.9", "-o", "trimmed")
    assert "--symbol-list is not written" in etmprof("profile", "trimmed", *write).stderr
    assert not cold_functions("old")
    assert "minsize" not in etmprof("flags", "out", "--compiler", shlex.join(CLANG)).stdout

    os.truncate("old.data", Path("old.data").stat().st_size * 3 // 4)
    assert "cut_recording" in etmprof("profile", "old.data", *write).stderr
    assert not cold_functions("old")
