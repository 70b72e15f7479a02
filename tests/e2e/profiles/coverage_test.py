"""`--format lcov` and `report --coverage`, against the source's own counts and llvm-cov's."""

import json
import re
from pathlib import Path

import pytest

from real_programs import profile_runtime, real_sources
from tools import CLANG, FLOWS, GCC, build, capture, encode, etmprof, fails, run

# A line's comment says how often it runs.
PROGRAM = """volatile int sink, failures;
#define APART extern "C" [[gnu::noinline]]
APART void note(int x) { sink = x; }
[[gnu::always_inline]] static inline void twice(int x) {
  sink = 2 * x;  // 1500
}

APART void handle(int x) {
  if (x < 0) {  // 1000
    failures = 1;  // 0
    note(1);  // 0
  } else {
    sink = x;  // 1000
    twice(x);  // 1000
    note(2);
  }
}
APART void odd(int x) {
  if (x & 1)  // 1000
    twice(x);  // 500
}
APART void guarded(int x, int y) {
  if (sink == -1)  // 1000
    note(x * y + 7);  // 0
  sink = 3;  // 1000
}
APART void unrolled(int x) {
  for (int i = 0; i < 4; ++i)
    note(i + x);  // 4000
  sink = 0;
}
APART void never() {
  sink = 5;  // 0
}
int main(int count, char**) {
  for (int i = 0; i < 1000; ++i) {
    handle(i * count);  // 1000
    odd(i), guarded(i, count), unrolled(i);
  }
}
"""


def read_lcov(text):
    """For each file's name, its rows by their tags."""
    files = {}
    for record in text.split("end_of_record")[:-1]:
        rows = files[Path(re.search("^SF:(.*)", record, re.M)[1]).name] = {}
        for tag, fields in re.findall(r"^(\w+):(.*)", record, re.M):
            rows.setdefault(tag, []).append(fields.split(","))
    return files


def lines_of(rows):
    return {int(line): int(count) for line, count, *_ in rows["DA"]}


def coverage(*arguments):
    result = etmprof("profile", *arguments, "--symdir=symdir", "--format=lcov", "-o", "app.info")
    return read_lcov(Path("app.info").read_text()), result.stderr


def traced(compiler=CLANG, level="-O2"):
    flags = etmprof("flags", "--compiler", " ".join(compiler)).stdout.split()
    Path("unused.cc").write_text("extern volatile int sink;\nvoid unused() {\n  sink = 9;\n}\n")
    build("app", PROGRAM, *compiler, level, *flags, "-Wl,--as-needed", "unused.cc")
    return encode("run", capture("app"))[0]


@pytest.mark.parametrize("compiler", [CLANG, GCC], ids=["clang", "gcc"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_lines_functions_and_branches_have_the_sources_counts(compiler, level):
    files, said = coverage(traced(compiler, level), "--binary=/app$")
    source = dict(enumerate(PROGRAM.splitlines(), 1))
    expected = {n: int(text.split("// ")[1]) for n, text in source.items() if "// " in text}
    lines = lines_of(files["app.cc"])
    assert {n: lines.get(n) for n in expected} == expected
    assert not [n for n in lines if not source[n].strip() or source[n].startswith("#")]
    assert set(lines_of(files["unused.cc"]).values()) == {0} and "not seen" not in said

    entries = {
        re.sub(r"_ZL?\d+(\w+?)[iv]$", r"\1", name): int(n) for n, name in files["app.cc"]["FNDA"]
    }
    assert entries == {
        "note": 5000,
        "twice": 1500,
        "handle": 1000,
        "odd": 1000,
        "guarded": 1000,
        "unrolled": 1000,
        "never": 0,
        "main": 1,
    }
    for condition, ways in ("(x < 0)", ["0", "1000"]), ("(x & 1)", ["500", "500"]):
        assert (
            sorted(row[3] for row in files["app.cc"]["BRDA"] if condition in source[int(row[0])])
            == ways
        )


def test_a_fleets_list_gives_the_sum_and_genhtml_reads_it():
    etmprof("merge", traced(), encode("other", "--seed=2", "app.flow")[0], "-o", "all.blist")
    files, _ = coverage("all.blist")
    lines = lines_of(files["app.cc"])
    assert lines[5] == 3000
    result = run("genhtml", "--branch-coverage", "app.info", "-o", "html")
    ran, all_lines = sum(map(bool, lines.values())), len(lines) + len(files["unused.cc"]["DA"])
    assert f"({ran} of {all_lines} lines)" in result.stdout and not result.stderr


def test_the_report_lists_each_files_functions_that_never_ran():
    arguments = "report", traced(), "--symdir=symdir", "--coverage"
    files = json.loads(etmprof(*arguments, "--json").stdout)["coverage"]["files"]
    never = {Path(file["path"]).name: [f["name"] for f in file["never_ran"]] for file in files}
    assert never == {"app.cc": ["never"], "unused.cc": ["unused()"]}
    assert re.search(
        r"7 of 8 +\S*app.cc\n.*never ran: +line 32  never\n", etmprof(*arguments).stdout
    )


@pytest.mark.parametrize(
    "machine, cause",
    [
        ("--overflow=5000", "overflow"),
        ("--wrapped --chunk-bytes=16384", r"[\d.]+% of the bytes"),
        ("--strobe=5000", "strobed"),
    ],
)
def test_lost_trace_is_said_to_leave_code_unseen(machine, cause):
    _, said = coverage(encode("run", *machine.split(), FLOWS[0])[0], "--binary=workload")
    assert re.search(f'{cause}.*0 means "not seen"', said)


def test_whole_trace_is_not_said_to_leave_code_unseen():
    assert (
        "not seen"
        not in coverage(encode("run", "--interrupt=500", FLOWS[0])[0], "--binary=workload")[1]
    )


def test_two_builds_of_a_program_are_refused(trace_loop):
    for name in "old", "new":
        recording, _ = trace_loop("-g", f"-DStep={name}_step")
        recording.rename(name)
        Path("symdir/target/loop").rename(f"symdir/{name}")
    inputs = "old", "new", "--symdir=symdir", "--binary=loop"
    assert "--build-id" in fails("profile", *inputs, "--format=lcov")
    assert "--build-id" in etmprof("report", *inputs, "--coverage", status=1).stderr


def test_a_binary_without_debug_info_is_refused(trace_loop):
    assert "-g" in fails(
        "profile", trace_loop()[0], "--symdir=symdir", "--binary=loop", "--format=lcov"
    )


def test_a_real_programs_lines_agree_with_llvm_cov():
    """They agree if both say that the line ran, or neither does."""
    sources, arguments = real_sources("lua5.4")
    same_runs = ["-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0", "-w", *sources, "-xnone", "-lm"]
    counting = [
        "-fprofile-instr-generate",
        "-fcoverage-mapping",
        "-noprofilelib",
        "-Wl,-u,__llvm_profile_runtime",
    ]
    run(*CLANG, *same_runs, *counting, profile_runtime(), "-o", "app")
    run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./app", *arguments)
    run("llvm-profdata-22", "merge", "default.profraw", "-o", "counts")
    theirs = read_lcov(
        run("llvm-cov-22", "export", "--format=lcov", "app", "--instr-profile=counts").stdout
    )

    flags = etmprof("flags", "--compiler", " ".join(CLANG)).stdout.split()
    for level, least in ("-O0", 0.99), ("-O2", 0.97):
        run(*CLANG, level, *flags, *same_runs, "-o", "app")
        ours, _ = coverage(encode("run", capture("app", *arguments))[0], "--binary=/app$")
        pairs = []
        for name in ours.keys() & theirs.keys():
            own, other = lines_of(ours[name]), lines_of(theirs[name])
            pairs += [(own[line], other[line]) for line in own.keys() & other.keys()]
        agree = sum(bool(a) == bool(b) for a, b in pairs) / len(pairs)
        equal = sum(a == b for a, b in pairs) / len(pairs)
        print(f"{level}, {len(pairs)} lines: {agree:.2%} agree, {equal:.2%} in their counts")
        assert len(pairs) > 6000 and agree >= least
