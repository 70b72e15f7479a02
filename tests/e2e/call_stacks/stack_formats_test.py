"""What is written from stacks, with the tools that read it."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import spe
from consumers import PROFILING, advised_flags, output_of, symbols_in_order, trace, write
from stack_runs import SUPPORT, VDSO, capture_calls, capture_stacks, folded, record
from stacks import assert_same, assert_true_suffixes, read_folded, source_lines
from tools import CLANG, build, capture, encode, etmprof, fails, run, taken_in


def pprof(*flags):
    if not shutil.which("go"):
        pytest.skip("go is not installed; it is in Debian's golang-go")
    return run("go", "tool", "pprof", "-symbolize=none", *flags, "profile").stdout


def pprof_stacks(sample_type):
    stacks = Counter()
    for sample in re.split(r"-+\+-+\n", pprof("-traces", f"-sample_index={sample_type}"))[1:-1]:
        count, names = sample.split(maxsplit=1)
        frames = (name.strip().removesuffix(" (inline)") for name in names.splitlines())
        stacks[tuple(frames)[::-1]] += int(count)
    return +stacks


def write_pprof(recording):
    etmprof("profile", recording, "--symdir=symdir", "--format=pprof", "-o", "profile")


def test_pprof_has_the_stacks_and_the_calls():
    flow = capture_calls("recursion", "inlining", "callbacks", "signals", "threads")
    recording, truth = record(*VDSO, flow)
    write_pprof(recording)
    assert_same(truth.with_same_aliases(pprof_stacks("instructions")), truth.folded())
    calls = truth.with_same_aliases(pprof_stacks("calls"))
    for name in ("Leaf(int)", "Tree(int)", "Compare(void const*, void const*)"):
        found = Counter({stack: count for stack, count in calls.items() if stack[-1] == name})
        assert_same(found, truth.entries("app", name))


def test_pprof_of_samples_is_flat_and_called_an_estimate():
    recording, _ = record(capture_calls("recursion"))
    truth = spe.Run(recording.with_suffix(".truth"), Path("symdir"))
    size = 30_000
    write_pprof(truth.recording(truth.sample(size)).write(Path("samples")))
    assert "from samples are estimates" in pprof("-top")
    found = pprof_stacks("instructions")
    assert {stack[0] for stack in found} == {"[unknown]"}
    for_each_branch = truth.counts.total() / truth.outcomes.total()
    assert found.total() == pytest.approx(size * spe.INTERVAL * for_each_branch, rel=0.05)


def test_pprof_has_mappings_lines_and_inlined_frames():
    recording, truth = record(capture_calls("inlining", "callbacks"))
    write_pprof(recording)
    raw = pprof("-raw")
    assert re.search(r"^instructions/count\S* calls/count", raw, re.M)
    for name in ("app", "libpart.so", "libc.so.6"):
        notes = run("llvm-readelf-22", "-n", truth.files[name]).stdout
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        assert f" /target/{name} {build_id}" in raw.partition("Mappings")[2]
    assert "Inner(int) (inline)" in pprof("-traces")

    counts = Counter()
    for _, binary, addresses, count in truth.ranges:
        counts.update(dict.fromkeys(addresses if binary == "app" else (), count))
    expected = Counter()
    for address, lines in source_lines(Path("app"), counts).items():
        expected[lines[-1].number] += counts[address]
    del expected[0]
    top = pprof("-top", "-lines", "-sample_index=instructions", "-nodefraction=0")
    found = Counter()
    for count, line in re.findall(r"^ *(\d+) .*/calls\.cc:(\d+)", top, re.M):
        found[int(line)] += int(count)
    assert +found == expected and len(expected) > 10


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_static_namesakes_stay_two_functions(debug):
    helper = (
        "[[gnu::noinline]] static void Help() {{ for (volatile int i = 0; i < {}; i = i + 1); }}\n"
    )
    build("other", helper.format(900) + "void Other() { Help(); }", *CLANG[:2], "-O1", debug, "-c")
    source = helper.format(1) + "void Other(); int main() { Help(); Other(); }"
    trace(*CLANG, "-O1", debug, "other", source=source)
    report = etmprof("report", "app.data", "--symdir=symdir", "--callers=Help").stdout
    assert report.count("Callers") == 2


def test_a_function_is_found_by_any_of_its_aliases():
    source = """volatile int sink;
    extern "C" [[gnu::noinline]] void first() { sink = 1; }
    extern "C" [[gnu::alias("first")]] void second();
    int main() { second(); }"""
    trace(*CLANG, "-O1", source=source)
    one, other = (
        etmprof("report", "app.data", "--symdir=symdir", "--binary=/app$", "--callers", name).stdout
        for name in ("first", "second")
    )
    assert one == other and "main" in one


def test_pprof_of_a_lossy_list():
    recording, truth = record("--overflow", 500, capture_calls("recursion", "callbacks"))
    etmprof("decode", recording, "--stacks", "--symdir=symdir", "-o", "list")
    write_pprof("list")
    found = truth.with_same_aliases(pprof_stacks("instructions"))
    assert_true_suffixes(found, truth.folded())
    assert_same(found, folded(truth, recording))


NAMES = ["semi;colon", "new\nline 7", "return\rx", "ends in 12", "escape\x1b[31m", "bad\udcffbyte"]


def test_no_name_breaks_a_folded_line():
    functions = "".join(
        f'extern "C" [[gnu::noinline]] void F{n}() {{ sink = {n}; }}\n' for n in range(len(NAMES))
    )
    calls = "".join(f"F{n}(); " * (n + 1) for n in range(len(NAMES)))
    build("app", f"volatile int sink;\n{functions}int main() {{ {calls} }}", *CLANG, "-O1")
    recording, truth = record(capture_stacks("./app"))
    expected = {stack[-1]: count for stack, count in truth.folded().items() if "main" in stack[:-1]}
    renames = [f"--redefine-sym=F{n}={name}" for n, name in enumerate(NAMES)]
    run("llvm-objcopy-22", *renames, "symdir/target/app")
    etmprof("profile", recording, "--symdir=symdir", "--format=folded", "-o", "profile")
    text = Path("profile").read_bytes().decode()
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)
    stacks = read_folded(text)
    assert stacks.total() == truth.folded().total()
    found = {stack[-1]: count for stack, count in stacks.items() if stack[-2:-1] == ("main",)}
    for number, name in enumerate(NAMES):
        (own,) = (other for other in found if other[:3] == name[:3])
        assert found[own] == expected[f"F{number}"] and own[-1] == name[-1]


# Each branch of Route goes one way for one caller and the other way for the other.
TWO_CALLERS = """
#include <stdio.h>
volatile int sink, mode;
#define CHOICE(n) if (mode & 1 << n) { sink = n; sink = x; } else { sink = x + n; sink = -n; x++; }
int Route(int x) {
  CHOICE(0)
  CHOICE(1)
  CHOICE(2)
  CHOICE(3)
  CHOICE(4)
  CHOICE(5)
  CHOICE(6)
  CHOICE(7)
  return x;
}
[[gnu::noinline]] int Reads(int x) {
  mode = 0x55;
  return Route(x) + 1;
}
[[gnu::noinline]] int Writes(int x) {
  mode = 0xaa;
  return Route(x) + 2;
}
[[gnu::noinline]] void Never() { sink = 9; }
int main(int argc, char**) {
  int sum = 0;
  for (int i = 0; i < 2000; ++i) {
    sum += Reads(i);
    sum += Writes(i);
  }
  if (argc > 5) Never();
  printf("%d\\n", sum);
}
"""


@pytest.mark.parametrize("symbol_list", [["--no-symbol-list"], []], ids=["plain", "symbol-list"])
@pytest.mark.parametrize("build_flags", [PROFILING, ["-O2", "-g", "-fpseudo-probe-for-profiling"]])
def test_clang_lays_a_function_out_for_each_caller(build_flags, symbol_list):
    trace(*CLANG, *build_flags, source=TWO_CALLERS)
    taken = {}
    for name, flags in ("flat", []), ("contexts", ["--stacks"]):
        advised = advised_flags(write("llvm", *flags, *symbol_list, output=f"{name}.afdo"))
        assert not run(*CLANG, "-O2", *advised, "app.cc", "-o", name).stderr
        assert output_of(name) == output_of("app")
        taken[name] = taken_in(name, capture(name))
    # A turn of the loop needs two calls, two returns and one branch back, and no choice needs any.
    assert taken["contexts"] // 2000 == 5 < taken["flat"] // 2000
    assembly = run(*CLANG[:2], "-O2", *advised, "-S", "app.cc", "-o-").stdout
    section = re.findall(r"^\s*\.(?:section\s+\.)?(text\S*)", assembly.split("_Z5Neverv:")[0], re.M)
    assert ("unlikely" in section[-1]) == (not symbol_list)


def startup_order(*recordings):
    flags = ["--symdir=symdir", "--binary=/app$", "--format=startup-order", "-o", "order"]
    messages = etmprof("profile", *recordings, *flags).stderr
    return Path("order").read_text().split(), messages


def as_functions(order, truth):
    """Each symbol stands for the first of its aliases."""
    first = {name: names[0] for names in truth.functions["app"].symbols.values() for name in names}
    return list(dict.fromkeys(first[name] for name in order))


def first_runs(truth):
    return [names[0] for names in truth.first_runs("app")]


@pytest.mark.parametrize(
    "machine", ["--interrupt 40", "--interrupt 40 --raw --ete --dialect perf --timestamps 50"]
)
def test_startup_order_is_that_of_the_first_runs(machine):
    flow = capture_calls("longjmp", "callbacks", "tail-calls", "signals", "exceptions", "recursion")
    recording, truth = record(*machine.split(), "--chunk-bytes", 20000, flow)
    assert as_functions(startup_order(recording)[0], truth) == first_runs(truth)


def test_startup_order_of_several_recordings():
    runs = {
        "one": ["tail-calls", "callbacks", "exceptions", "recursion"],
        "two": ["tail-calls", "recursion", "longjmp"],
        "three": ["tail-calls", "recursion", "callbacks"],
    }
    truths = [record(capture_calls(*runs[name], name=name), name=name)[1] for name in runs]
    order, _ = startup_order("one.data", "two.data", "three.data")
    assert startup_order("three.data", "one.data", "two.data", "-j3")[0] == order
    assert len(set(order)) == len(order)
    order, each = as_functions(order, truths[0]), [first_runs(truth) for truth in truths]
    assert set(order) == {name for names in each for name in names}
    common = [names[0] for names in zip(*each) if len(set(names)) == 1]
    assert order[: len(common)] == common and "_Z9TailCallsv" in common
    # The one is early in most runs, and the other late in its only one.
    assert order.index("_Z9Recursionv") < order.index("_Z10Exceptionsv")


def test_lld_links_in_the_startup_order():
    recording, truth = record(capture_calls("longjmp", "callbacks", "recursion"))
    flags = [*advised_flags(startup_order(recording)[1]), SUPPORT / "calls/calls.cc", "libpart.so"]
    run(*CLANG, "-O2", *flags, "-Wl,-rpath,.", "-o", "better")
    own = [name for name in first_runs(truth) if name.startswith("_Z") or name == "main"]
    for program, is_ordered in ("app", False), ("better", True):
        linked = [name for name in symbols_in_order(program) if name in [*own, "_Z4Deepv"]]
        assert (linked == [*own, "_Z4Deepv"]) == is_ordered
    output_of("better", "longjmp", "callbacks")


def test_startup_order_refuses_a_list():
    recording, _ = encode("app", capture_calls("inlining"))
    etmprof("decode", recording, "--stacks", "--symdir=symdir", "-o", "list")
    error = fails("profile", "list", "--symdir=symdir", "--binary=/app$", "--format=startup-order")
    assert "recording" in error
