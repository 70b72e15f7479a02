"""Debug info as release pipelines leave it: shared by dwz, compressed, split, or with dead code."""

import shutil
from pathlib import Path

import pytest

from consumers import PROFILING, app_report, llvm_numbers, trace, write
from tools import CLANG, GCC, build, etmprof, fails, run

APP = Path("symdir/target/app")
OBJCOPY = "aarch64-linux-gnu-objcopy"


def share(*flags):
    """Has dwz move what ./app has in common with another build to symdir/target/common."""
    build("sibling", Path("app.cc").read_text(), *GCC, "-O1", "-g")
    run("dwz", *flags, "-m", APP.with_name("common"), APP, "sibling")


def annotated():
    return app_report("--annotate=Check")


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("flags", [["-r"], ["-M", "/usr/lib/debug/.dwz/app.debug"], ["-5", "-r"]])
def test_dwz_changes_nothing(version, flags):
    recording, _ = trace(*GCC, "-O2", f"-gdwarf-{version}")
    expected, report = llvm_numbers(recording), annotated()
    share(*flags)
    APP.with_name("common").rename("symdir/any name")
    assert llvm_numbers(recording) == expected
    assert annotated() == report and report["annotations"][0]["source"]


def test_debians_layout_with_the_shared_file_compressed_and_beside_the_debug_file():
    recording, _ = trace(*GCC, "-O2", "-g")
    expected = llvm_numbers(recording)
    share("-r")
    Path("elsewhere").mkdir()
    run(OBJCOPY, "--compress-debug-sections", APP.with_name("common"), "elsewhere/common")
    run(OBJCOPY, "--only-keep-debug", "--compress-debug-sections", APP, "elsewhere/app.debug")
    run(OBJCOPY, "--strip-all", APP)
    APP.with_name("common").unlink()
    Path("symdir/app.debug").symlink_to("../elsewhere/app.debug")
    assert llvm_numbers(recording) == expected
    assert "dwz" in fails("profile", recording, "--symdir=symdir", "--binary=/app$", "--hermetic")


def test_without_the_shared_file_there_is_no_profile():
    recording, _ = trace(*GCC, "-O2", "-g")
    write("llvm")
    share("-r")
    shutil.move(APP.with_name("common"), "common")
    error = fails("profile", recording, "--symdir=symdir", "--binary=/app$")
    assert "dwz" in error and "common (build id " in error and "--symdir" in error
    assert "dwz" in annotated()["binaries"][0]["problem"]
    etmprof("decode", recording, "--symdir=symdir", "--binary=/app$", "-o", "flat")
    # A symbol's callers need no debug info, so it is not read.
    assert (
        "dwz"
        not in etmprof("report", "flat", "--symdir=symdir", "--callers=Check", "--json").stdout
    )
    assert "dwz" in etmprof("check", "profile", APP, status=1).stderr
    assert etmprof("check", "profile", APP, "common").stdout.startswith("100.0%")


@pytest.mark.parametrize(
    "flags",
    [
        "-gz=zlib",
        "-gz=zlib-gnu",
        "-Wl,--compress-debug-sections=zstd",
        "-gz=zlib-gnu -fuse-ld=gold",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-gsplit-dwarf -gz=zlib-gnu",
    ],
)
def test_each_way_that_gcc_and_binutils_store_it(flags):
    linker = [flag for flag in flags.split() if flag.startswith("-fuse-ld")]
    expected = llvm_numbers(trace(*GCC, "-O2", "-g", *linker)[0])
    assert llvm_numbers(trace(*GCC, "-O2", "-g", *flags.split())[0]) == expected


def test_a_damaged_compressed_section_is_refused():
    recording, _ = trace(*GCC, "-O2", "-g", "-gz=zlib-gnu")
    content = APP.read_bytes()
    APP.write_bytes(content.replace(b"ZLIB\0\0\0\0", b"ZLIB\0\0\1\0"))
    assert "cannot be inflated" in fails("profile", recording, "--symdir=symdir", "--binary=/app$")


def test_a_dwo_file_of_a_later_build_does_not_hide_the_right_one():
    recording, _ = trace(*CLANG, *PROFILING, "-gsplit-dwarf")
    expected = llvm_numbers(recording)
    shutil.copy(next(Path().glob("*.dwo")), APP.parent)
    build("app", "int main() {}", *CLANG, *PROFILING, "-gsplit-dwarf")
    assert llvm_numbers(recording) == expected


def dead_functions(prefix):
    """With templates between them, so that a unit's addresses have gaps."""
    text = "extern volatile int sink; template <int n> [[gnu::noinline]] void T() { sink = n; }\n"
    for i in range(300):
        text += f'extern "C" void {prefix}{i}() {{ sink = {i}; }}\n'
        text += f"template void T<{i}>();\n" * (i % 7 == 0)
    return text


LIVE = """volatile int sink;
[[gnu::section(".text.live"), gnu::noinline]] void Work(int x) {
  sink = 2 * x;
  sink = 3 * x;
}
[[gnu::section(".text.live")]] int main() {
  for (int i = 0; i < 100; ++i) Work(i);
}
"""


@pytest.mark.parametrize("compiler", [GCC, CLANG], ids=["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_functions_that_gold_dropped_do_not_shadow_live_code(compiler, version):
    Path("other.cc").write_text(dead_functions("other"))

    def numbers(linker):
        flags = ["-O2", f"-gdwarf-{version}", "-Wl,--gc-sections", f"-fuse-ld={linker}", "other.cc"]
        found = llvm_numbers(trace(*compiler, *flags, source=dead_functions("own") + LIVE)[0])
        return {key: n for key, n in found.items() if key[-1] != "total"}

    expected = numbers("bfd")
    assert expected["_Z4Worki", "head"] == 100 and numbers("gold") == expected


def test_the_symbols_inside_a_stripped_file_name_its_functions():
    trace(*CLANG, "-O2")
    run(OBJCOPY, "--only-keep-debug", APP, "mini")
    run("xz", "mini")
    run(OBJCOPY, "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", APP)
    report = annotated()
    assert {f["name"]: f["calls"] for f in report["functions"]}["Check(int)"] == 1000
    assert report["binaries"][0]["problem"] == ""


@pytest.mark.parametrize("flags", [[], ["-Wl,-x"]], ids=["clone", "no-local-symbols"])
def test_live_functions_under_a_long_dropped_one_stay(flags):
    source = f"""volatile int sink;
    void Dropped() {{ {"sink = 1;" * 2000} }}
    struct Pair {{ [[gnu::noinline]] Pair(int a, int b) {{ while (a--) sink = b; }} }};
    [[gnu::noinline]] static void Local(int i) {{ sink = i; }}
    int main() {{ for (int i = 0; i < 100; ++i) Pair(i, 7), Local(i); }}"""
    sections = ["-ffunction-sections", "-Wl,--gc-sections", *flags]
    found = llvm_numbers(trace(*GCC, "-O3", "-g", *sections, source=source)[0])
    assert sorted(n for key, n in found.items() if key[1] == "head") == [1, 100, 100]


def test_a_package_beside_the_separate_debug_file():
    recording, _ = trace(*CLANG, *PROFILING, "-gsplit-dwarf")
    expected = llvm_numbers(recording)
    run("llvm-dwp-22", "-e", "app", "-o", "symdir/app.dwp")
    next(Path().glob("*.dwo")).unlink()
    run(OBJCOPY, "--only-keep-debug", APP, "symdir/app.debug")
    run(OBJCOPY, "--strip-all", APP)
    assert llvm_numbers(recording) == expected
