"""LLVM profiles of the many ways to build a program, and clang 19 and 22 applying them."""

import re
from pathlib import Path

import pytest

from consumers import PROFILING, PROGRAM, advised_flags, llvm_numbers
from consumers import taken_branches, trace, write
from tools import CLANG, GCC, build, capture, encode, etmprof, fails, run

PROBES = ["-O2", "-g", "-fpseudo-probe-for-profiling"]
FLOW_SENSITIVE = [*PROFILING, "-mllvm", "-enable-fs-discriminator"]
FLOW_SENSITIVE += ["-mllvm", "-improved-fs-discriminator"]


def clang(version):
    return [f"clang++-{version}", CLANG[1], "--ld-path=/usr/bin/ld.lld-22", "-Wl,--build-id"]


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize(
    "flags, arguments",
    [
        (PROFILING, ["llvm"]),
        (PROFILING, ["llvm", "--md5", "--compress", "--symbol-list"]),
        (FLOW_SENSITIVE, ["llvm", "--flow-sensitive"]),
        (FLOW_SENSITIVE, ["llvm-text"]),
        (PROBES, ["llvm"]),
        (PROBES, ["llvm-text"]),
    ],
    ids=["lines", "options", "fs", "fs-text", "probes", "probes-text"],
)
def test_clang_applies_it_with_the_advised_flags(version, flags, arguments):
    trace(*clang(version), *flags)
    use = advised_flags(write(*arguments), clang(version))
    remarks = ["-Rpass=.*", "-Rpass-analysis=.*profile.*"]
    result = run(*clang(version), "-O2", "-g", *use, *remarks, "app.cc", "-o", "better")
    assert "warning" not in result.stderr
    assert "Applied 1000 samples from profile" in result.stderr
    assert re.search(r"Promote indirect call to _ZN6Square4AreaEi with count 900", result.stderr)
    # Only the late passes of a flow-sensitive build report discriminators this large.
    late = re.search(r"samples from profile \(offset: \d+\.\d{3,}", result.stderr)
    assert bool(late) == ("--flow-sensitive" in arguments)
    assert taken_branches("better") < taken_branches("app")


def sections_of(profile):
    return run("llvm-profdata-22", "show", "--sample", "--show-sec-info-only", profile).stdout


def test_the_options_are_off_by_default_and_only_for_extbinary():
    trace(*CLANG, *PROFILING)
    write("llvm")
    plain = sections_of("profile")
    assert "md5" not in plain and "compressed" not in plain
    for flag, mark in (("--md5", "md5"), ("--compress", "compressed")):
        write("llvm", flag)
        assert mark in sections_of("profile")
    error = etmprof("profile", "app.data", "--format=llvm-text", "--md5", "-ox", status=2).stderr
    assert "--md5: is only for --format llvm" in error


def test_the_symbol_list_makes_a_function_that_never_ran_cold():
    trace(*CLANG, *PROFILING)

    def is_cold(*flags):
        use = advised_flags(write("llvm", *flags))
        text = run(*CLANG[:2], "-O2", "-g", *use, "-ffunction-sections", "-S", "app.cc", "-o-")
        return ".text.unlikely._Z5Neverv" in text.stdout

    assert is_cold() and is_cold("--md5", "--symbol-list")
    assert not is_cold("--no-symbol-list") and not is_cold("--md5")


@pytest.mark.parametrize(
    "flags",
    ["-gz=zlib", "-gz=zstd", "-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4", "-gsplit-dwarf dwp"],
)
def test_debug_info_in_any_form_gives_the_same_profile(flags):
    expected = llvm_numbers(trace(*CLANG, *PROFILING)[0])
    recording, _ = trace(*CLANG, *PROFILING, *flags.removesuffix(" dwp").split())
    if flags.endswith("dwp"):
        run("llvm-dwp-22", "-e", "app", "-o", "symdir/target/app.dwp")
        next(Path().glob("*.dwo")).unlink()
    assert llvm_numbers(recording) == expected


def test_a_missing_dwo_is_named():
    recording, _ = trace(*CLANG, *PROFILING, "-gsplit-dwarf")
    dwo = next(Path().glob("*.dwo"))
    dwo.unlink()
    error = fails("profile", recording, "--symdir", "symdir", "--binary", "/app$")
    assert f"{dwo.name} is missing" in error and ".dwp" in error


HELPERS = """
extern volatile int sink;
int Inner(int x) { return sink = x; }
[[gnu::noinline]] int Outer(int x) {
  return Inner(x) + 1;
}
"""
CALLER = """
volatile int sink;
int Outer(int), Inner(int);
int main() {
  for (int i = 0; i < 100; ++i) {
    Outer(i);
    if (i % 4 == 0) Inner(i);
  }
}
"""


def test_mixed_dwarf_versions_and_compilers():
    build("helpers", HELPERS, *GCC, "-O1", "-gdwarf-4", "-c", "-fPIE")
    found = llvm_numbers(trace(*CLANG, "-O1", "-gdwarf-5", "helpers", source=CALLER)[0])
    assert found["_Z5Outeri", "head"] == found["main", "2", "_Z5Outeri"] == 100
    assert found["_Z5Inneri", "head"] == 25


@pytest.mark.parametrize("compiler, lto", [(CLANG, "-flto"), (CLANG, "-flto=thin"), (GCC, "-flto")])
def test_inlining_across_files_by_lto(compiler, lto):
    Path("helpers.cc").write_text(HELPERS)
    found = llvm_numbers(trace(*compiler, "-O2", "-g", lto, "helpers.cc", source=CALLER)[0])
    inlined = {key[0]: n for key, n in found.items() if "Inner" in key[1] and key[2:] == ("0",)}
    assert inlined == {"main": 25, "_Z5Outeri": 100}


def test_a_call_through_the_plt_gets_its_callee():
    build("libh.so", HELPERS, *CLANG, "-O1", "-g", "-fPIC", "-shared", "-fsemantic-interposition")
    linked = ["-Wl,--no-as-needed", "libh.so", "-Wl,-rpath,$ORIGIN"]
    recording, _ = trace(*CLANG, "-O1", "-g", *linked, source=CALLER)
    found = llvm_numbers(recording)  # Both binaries, in one profile.
    assert found["main", "2", "_Z5Outeri"] == found["_Z5Outeri", "head"] == 100
    assert found["main", "3", "_Z5Inneri"] == 25
    assert found["_Z5Outeri", "1", "_Z5Inneri"] == 100 and found["_Z5Inneri", "head"] == 125


def test_a_call_to_an_ifunc_gets_the_function_that_was_chosen():
    source = """volatile int sink;
    static void Chosen() { sink = 1; }
    static void Other() { sink = 2; }
    extern "C" auto Choose() { return sink ? Other : Chosen; }
    [[gnu::ifunc("Choose")]] void Step();
    int main() {
      for (int i = 0; i < 100; ++i) Step();
    }"""
    found = llvm_numbers(trace(*CLANG, "-O1", "-g", "-static", source=source)[0])
    assert found["main", "1", "_ZL6Chosenv"] == found["_ZL6Chosenv", "head"] == 100


def test_folded_functions_each_get_the_shared_counts():
    source = """volatile int sink;
    template <class T> [[gnu::noinline]] void Store(T* p) {
      sink = p != nullptr;
    }
    int main() {
      for (int i = 0; i < 100; ++i) i % 4 ? Store(&i) : Store((char*)&i);
    }"""
    flags = ["-O1", "-g", "-ffunction-sections", "-Wl,--icf=all"]
    found = llvm_numbers(trace(*CLANG, *flags, source=source)[0])
    assert found["_Z5StoreIiEvPT_", "1"] == found["_Z5StoreIcEvPT_", "1"] == 100


@pytest.mark.parametrize(
    "command",
    [
        [*CLANG, "-ffunction-sections", "-fbasic-block-sections=list=clusters"],
        [*GCC, "-freorder-blocks-and-partition"],
    ],
    ids=["clang", "gcc"],
)
def test_split_off_parts_belong_to_their_function(command):
    Path("clusters").write_text("v1\nf _Z5Checki\nc 0\n")
    source = PROGRAM.replace("noinline]] void Rare", "noinline, gnu::cold]] void Rare")
    found = llvm_numbers(trace(*command, "-O2", "-g", source=source)[0])
    assert re.search(r"_Z5Checki\.(cold|__part)", run("llvm-nm-22", "app").stdout)
    assert not [key for key in found if re.search(r"\.(cold|__part)", " ".join(key))]
    assert found["_Z5Checki", "head"] == 1000 and found["_Z5Checki", "6", "_Z4Rarev"] == 10


def test_probes_and_lines_do_not_go_into_one_file():
    build("libpart.so", "int Part(int x) { return x + 1; }", *CLANG, *PROFILING, "-shared")
    main = "int Part(int); int main(int n, char**) { while (n < 999) n = Part(n); }"
    build("app", main, *CLANG, *PROBES, "-L.", "-lpart", "-Wl,-rpath,.")
    recording, _ = encode("app", capture("app"))
    assert "pseudo-probes" in fails("profile", recording, "--symdir", "symdir")


def test_a_little_code_with_probes_does_not_hide_the_rest():
    build("helpers", "int Inner(int x) { return x; }", *CLANG[:2], *PROBES, "-c")
    source = CALLER + "int Outer(int x) { return sink = x; }"
    recording, _ = trace(*CLANG, "-O0", "-g", "helpers", source=source)
    assert "Build all or none with -fpseudo-probe-for-profiling" in write("llvm")
    assert llvm_numbers(recording)["main", "2", "_Z5Outeri"] == 100


@pytest.mark.parametrize("flags", [PROFILING, PROBES, [*PROFILING, "-gz"]])
def test_units_that_threads_share_out_give_one_profile(flags):
    """Each unit has its own copy of Twice(), and calls into the next."""
    for number in range(8):
        Path(f"unit{number}.cc").write_text(
            "[[gnu::noinline]] static int Twice(volatile int n) { return 2 * n; }\n"
            f"int Step{number + 1}(int);\n"
            f"int Step{number}(int n) {{ return Twice(n) + Step{number + 1}(n); }}\n"
        )
    main = "int Step0(int); int Step8(int n) { return n; }\n"
    main += "int main() { for (int i = 0; i < 50; ++i) Step0(i); }\n"
    build("app", main, *CLANG, *flags, *map(str, Path().glob("unit?.cc")))
    recording, _ = encode("app", capture("app"))
    arguments = [recording, "--symdir", "symdir", "--binary", "/app$", "--format", "llvm-text"]
    one, four = (etmprof("profile", *arguments, "-j", n, "-o", "-").stdout for n in (1, 4))
    assert one == four
    assert all(f" _Z5Step{number}i:50" in one for number in range(1, 9))
    assert len(re.findall(r" _ZL5Twicei\S*:50", one)) == 8
