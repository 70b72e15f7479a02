"""Each count reaches the function that the compiler asks for, whatever became of its code."""

import re
import shutil
from pathlib import Path

import pytest

from applied import CLANG_REMARKS, GCC_DUMPS, applied_by_clang, applied_by_gcc
from consumers import PROFILING, advised_flags, llvm_numbers, trace, write
from tools import CLANG, GCC, capture, encode, etmprof, from_conda_forge, run

PROBES = ["-O2", "-g", "-fpseudo-probe-for-profiling"]
CALLEES = """volatile int sink;
void Usual(int x) { sink = x + 1; }
void Rare(int x) { sink = -x; }
void Report(int x) { sink = x * 3; }
"""
# The calls are on lines 4 and 6.
STEP = """void Usual(int), Rare(int), Report [[gnu::cold]] (int);
%s int Step(int x, int every) {
  if (x %% every)
    Usual(x);
  else
    %s
  return x + 1;
}
"""
MAIN = "int main(int n, char**) { for (int i = 0; i < 1000 * n; ++i) Step(i, 10); %s }"
STATIC = "[[gnu::noinline]] static"


def step(linkage=STATIC, rare="Rare(x);", more=""):
    return STEP % (linkage, rare) + MAIN % more


@pytest.fixture(autouse=True)
def callees(own_folder):
    Path("callees.cc").write_text(CALLEES)
    run(*CLANG[:2], "-O2", "-c", "callees.cc")


@pytest.fixture(params=[12, 15])
def gcc(request):
    if request.param == 12:
        return GCC
    return [from_conda_forge("ETMPROF_GCC", "bin/aarch64-conda-linux-gnu-g++"), "-Wl,--build-id"]


def has_symbol(pattern):
    return re.search(pattern, run("llvm-nm-22", "app").stdout)


def clang_applies(*flags):
    use = advised_flags(write("llvm"), [*CLANG, *flags])
    result = run(*CLANG, *use, *flags, *CLANG_REMARKS, "-w", "-c", "app.cc")
    counts = applied_by_clang(result.stderr)
    return counts["app.cc", 4], counts["app.cc", 6]


def gcc_applies(*command):
    run(*command, *advised_flags(write("gcov"), command), *GCC_DUMPS, "-c", "app.cc")
    counts = applied_by_gcc()
    return counts["app.cc", 4], counts["app.cc", 6]


def test_a_local_function_that_ran_both_inlined_and_not_has_all_its_counts(gcc):
    by_pointer = "int (*volatile call)(int, int) = Step; for (int i = 0; i < 600; ++i) call(i, 3);"
    trace(*gcc, "-O2", "-g", "callees.o", source=step("static inline", more=by_pointer))
    assert "inlined_subroutine" in run("llvm-dwarfdump-22", "app").stdout
    assert gcc_applies(*gcc, "-O2", "-fno-early-inlining") == (1300, 300)


SECOND_LOOP = "for (int i = 0; i < 600 * n; ++i) Step(i, 3);"


def test_gccs_copies_add_up(gcc):
    trace(*gcc, "-O3", "-g", "callees.o", source=step(more=SECOND_LOOP))
    assert has_symbol(r"constprop\.1")
    assert gcc_applies(*gcc, "-O3") == (1300, 300)


@pytest.mark.parametrize("kind", [PROFILING, PROBES], ids=["lines", "probes"])
def test_clangs_copies_add_up(kind):
    flags = [*kind, "-O3", "-mllvm", "-force-specialization"]
    trace(*CLANG, *flags, "callees.o", source=step(more=SECOND_LOOP))
    assert has_symbol(r"specialized\.2")
    assert clang_applies(*flags) == (1300, 300)


@pytest.mark.parametrize("kind", [PROFILING, PROBES], ids=["lines", "probes"])
def test_a_cold_part_counts_in_its_parent(kind):
    flags = [*kind, "-mllvm", "-hot-cold-split"]
    rare = "{ Report(x); Rare(x + 1); Rare(x * 3); Rare(x ^ 5); Rare(x - 7); }"
    trace(*CLANG, *flags, "callees.o", source=step("[[gnu::weak]]", rare))
    assert has_symbol(r"cold\.1")
    assert clang_applies(*flags) == (900, 100)


def test_a_part_that_gcc_split_off_counts_in_its_parent():
    source = """void Rare(int);
    int Step(int x) {
      if (x % 10) return 1;
      Rare(x); Rare(x + 1); Rare(x + 2); Rare(x + 3); Rare(x + 4); Rare(x + 5); Rare(x + 6);
      return 0;
    }
    int (*volatile step)(int) = Step;
    int main(int n, char**) { for (int i = 0; i < 1000; ++i) step(i); return Step(n) - 1; }"""
    trace(*GCC, "-O2", "-g", "callees.o", source=source)
    assert has_symbol(r"part\.0") and gcc_applies(*GCC, "-O2")[0] == 100


def test_an_openmp_region_leaves_its_parent_its_counts(gcc):
    source = STEP.replace(
        "return x + 1;",
        "if (x == 1) {\n#pragma omp parallel num_threads(1)\nReport(x);\n}\nreturn x;",
    )
    source = source % ("[[gnu::noinline]]", "Rare(x);") + MAIN % ""
    trace(*gcc, "-O2", "-g", "-fopenmp", "callees.o", source=source)
    assert has_symbol("_omp_fn")
    assert gcc_applies(*gcc, "-O2", "-fopenmp") == (900, 100)


def test_the_version_that_ran_of_a_multiversioned_function():
    # What the resolver wants of compiler-rt, with every feature present.
    runtime = (
        'extern "C" { long __aarch64_cpu_features = -1; void __init_cpu_features_resolver() {} }'
    )
    Path("app.cc").write_text(step('[[gnu::target_clones("crc", "default")]]') + runtime)
    flags = [*PROFILING, "--rtlib=compiler-rt"]
    run(*CLANG, *flags, "-w", "-c", "app.cc")
    run(*CLANG, "app.o", "callees.o", "-o", "app")
    encode("app", capture("app"))
    assert has_symbol(r"\._Mcrc") and clang_applies(*flags) == (900, 100)


@pytest.mark.parametrize("kind", [PROFILING, PROBES], ids=["lines", "probes"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "linkage, other",
    [
        ("[[gnu::noinline]]", "[[gnu::weak]] int Step(int x, int) { return x; }"),
        (STATIC, STEP % (STATIC, "Rare(x);") + "int Never(int x) { return Step(x, x); }"),
    ],
    ids=["weak", "static"],
)
def test_a_namesake_that_did_not_run_changes_nothing(kind, order, linkage, other):
    Path("other").mkdir()
    Path("other/app.cc").write_text(other)
    Path("app.cc").write_text(step(linkage))
    for folder in ".", "other":
        run(*CLANG[:2], *kind, "-c", "app.cc", cwd=folder)
    run(*CLANG, *["app.o", "other/app.o"][::order], "callees.o", "-o", "app")
    encode("app", capture("app"))
    assert clang_applies(*kind) == (900, 100)


@pytest.mark.parametrize("link", ["-Wl,-x", "-fuse-ld=gold -Wl,--gc-sections"])
def test_probes_need_no_symbol_and_dropped_ones_get_nothing(link):
    dead = "int Dead(int x) { if (x > 5) Usual(x); return x * 5; }"
    flags = [*PROBES, "-ffunction-sections"]
    found = llvm_numbers(trace(*CLANG, *flags, *link.split(), "callees.o", source=step() + dead)[0])
    assert clang_applies(*flags) == (900, 100) and not [key for key in found if "Dead" in key[0]]


def two_statics():
    """Step() is busiest in app.cc."""
    other = STEP % (STATIC, "Rare(x);") + "void Other(int n) { while (n--) Step(n, sink); }"
    Path("other.cc").write_text("volatile static int sink = 1;" + other)
    trace(
        *GCC, "-O1", "-g", "other.cc", "callees.o", source=step(more="void Other(int); Other(600);")
    )


def test_of_two_statics_that_gcc_cannot_tell_apart_the_busier_keeps_its_counts():
    two_statics()
    assert gcc_applies(*GCC, "-O2") == (900, 100)


@pytest.mark.parametrize("as_library", [False, True], ids=["same-file-name", "in-a-library"])
def test_statics_of_other_folders_and_binaries_are_not_added_up(as_library):
    other = Path("other.cc" if as_library else "folder/app.cc")
    other.parent.mkdir(exist_ok=True)
    other.write_text(STEP % (STATIC, "Rare(x);") + "void Other(int n) { while (n--) Step(n, 1); }")
    if as_library:
        run(*GCC, "-O1", "-g", "-shared", "-fPIC", other, "-o", other := Path.cwd() / "other.so")
    Path("app.cc").write_text(step(more="void Other(int); Other(600);"))
    run(*GCC, "-O1", "-g", "app.cc", other, "callees.o", "-o", "app")
    etmprof("record", "--qemu", "-o", "list", "--", "./app")
    written = etmprof("profile", "list", "--symdir=.", "--for=.", "--format=gcov", "-o", "gcov")
    run(*GCC, "-O2", *advised_flags(written.stderr, GCC), *GCC_DUMPS, "-c", "app.cc")
    assert applied_by_gcc()["app.cc", 4] == 900


def test_gcc_16_gets_a_record_and_a_file_for_each():
    two_statics()
    write("gcov", "--gcc-version=16")
    texts = re.findall(rb"\0\0\0([\w.]{5,})\0", Path("profile").read_bytes())
    assert {b"app.cc", b"other.cc", b"_ZL4Stepii", b"_ZL4Stepii.lto_priv.1"} <= set(texts)


def test_gcc_16s_discriminators_multiply_and_add():
    """As in gcc/input.h. Real GCC 16 for AArch64 is not at hand, so its debug info is edited."""
    source = "volatile int sink;\n[[gnu::noipa]] void F() {\nsink = 1;\nsink = 2; sink = 3;\n}\n"
    Path("app.cc").write_text(source + "int main() { for (int i = 0; i < 100; ++i) F(); }")
    text = run(*GCC, "-O0", "-g", "-S", "app.cc", "-o-").stdout
    marks = iter([4 << 8, 1 << 15, 2 << 15])
    text = re.sub(r"\.loc 1 [34] \d+", lambda at: f"{at[0]} discriminator {next(marks)}", text)
    Path("app.s").write_text(text.replace("GNU C++17 12.", "GNU C++17 16."))
    run(*GCC, "app.s", "-o", "app")
    found = llvm_numbers(encode("app", capture("app"))[0])
    assert (found["_Z1Fv", "1"], found["_Z1Fv", "2"]) == (400, 200)


TWO_SITES = """int Often(int x) { return x * 7 + 3; }
int Seldom(int x) { return x * x - 9; }
int (*volatile table[])(int) = {Often, Seldom};
int main() {
  int sum = 0;
  for (int i = 0; i < 1000; ++i) sum += table[i % 10 == 0](i);
  for (int i = 0; i < 300; ++i) sum += table[i % 3 > 0](i);
  return sum == 0;
}
"""


@pytest.mark.parametrize(
    "command", [[*CLANG, *PROFILING], [*GCC, "-O1", "-g"], [*GCC, "-Os", "-g"]], ids=str
)
def test_each_call_through_a_shared_thunk_has_its_own_targets(command):
    found = llvm_numbers(trace(*command, "-mharden-sls=all", source=TWO_SITES)[0])
    calls = {(key[1][0], key[2]): n for key, n in found.items() if key[0] == "main" and key[2:]}
    often, seldom = "_Z5Ofteni", "_Z6Seldomi"
    assert calls == {("2", often): 900, ("2", seldom): 100, ("3", often): 100, ("3", seldom): 200}


def test_an_outlined_call_names_its_callee():
    source = "[[gnu::weak]] int Callee(int a, int b, int c, int d, int e) { return a + b + e; }\n"
    for n in range(4):
        source += f"[[gnu::noinline]] int F{n}(int x) "
        source += f"{{ return Callee(x, 11, 22, 33, 44) * {2 * n + 3}; }}\n"
    source += "int main() { for (int i = 0; i < 70; ++i) F0(i); F1(1); F2(2); F3(3); }"
    found = llvm_numbers(trace(*CLANG, *PROFILING, "-Oz", source=source)[0])
    assert has_symbol("OUTLINED") and not [key for key in found if "OUTLINED" in "".join(key)]
    assert [n for key, n in found.items() if key[-1] == "_Z6Calleeiiiii"] == [70, 1, 1, 1]


@pytest.mark.parametrize("lto", [[], ["-flto=thin"]])
def test_split_debug_info_moves_with_its_build_tree(lto):
    for folder in "first/objects", "first/bin":
        Path(folder).mkdir(parents=True)
    Path("app.cc").write_text(step())
    flags = [*CLANG, *PROFILING, *lto, "-gsplit-dwarf", "-w"]
    run(*flags, "-c", "../app.cc", "-o", "objects/app.o", cwd="first")
    run(*flags, "objects/app.o", "../callees.o", "-o", "bin/app", cwd="first")
    Path("first").rename("moved")
    shutil.copy("moved/bin/app", "app")
    encode("app", capture("app"))
    shutil.rmtree("symdir")
    result = etmprof("profile", "app.data", "--symdir=moved", "--format=llvm-text", "-o-")
    assert " 2: 900\n 4: 100\n" in result.stdout


def test_bare_line_tables_give_inlined_frames():
    source = """volatile int sink;
    extern "C" {
    [[gnu::noinline]] void Leaf(int x) { sink = x; }
    static inline void Middle(int x) { Leaf(x); sink = x + 1; }
    [[gnu::noinline]] void Outer(int x) { Middle(x); sink = x + 2; }
    }
    int main() { Outer(sink); }"""
    trace(*CLANG, "-O2", "-gline-tables-only", source=source)
    assert "line tables only" not in write("folded")
    assert ";main;Outer;Middle;Leaf " in Path("profile").read_text()
