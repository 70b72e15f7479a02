"""Stacks from simulated recordings are the true ones, or true as far as they go."""

import re
import shutil
import zlib
from pathlib import Path

import pytest

from counts import read_truth
from stack_runs import PARTS, SUPPORT, VDSO, capture_calls, capture_stacks, folded, record
from stacks import UNKNOWN, assert_same, assert_true_suffixes, read_folded, regrouped, whole_share
from tools import CLANG, WORKLOAD, build, capture, encode, etmprof, run, stats

FOLDING_DEPTH = 128
BUSY = "--interrupt 40 --chunk-bytes 20000"
PERF = "--dialect perf --timestamps 50"
TRBE = "--ete --raw"


def assert_has(stacks, *patterns):
    """The compiler has left the program with what the test is about."""
    lines = [re.sub(r"\([^;]*\)", "", ";".join(stack)) for stack in stacks]
    for pattern in patterns:
        assert any(re.search(pattern, line) for line in lines), pattern


SIGHTS = {
    "recursion": ["Recursion;(Down;){101}Work;Leaf", "(Ping;Pong;){20}"],
    "tail-calls": ["TailCalls;JumpsByPointer$", "TailCalls;Last;Work", "TailCalls;strtol@plt$"],
    "inlining": ["Inlining;Outer;Inner;Work;Leaf$"],
    "thunks": ["Thunks;Far;Work;Leaf$", "Thunks;__(AArch64.*Thunk|.*veneer)"],
    "callbacks": ["qsort_r;.*;Compare;Work", "qsort_r;.*;strcmp$", "VisitPart;Relay;Last"],
    "exceptions": ["(CleansUp;){3}Guard::~Guard", "(Rethrows;){3}Work", "Throw;__cxa_throw;"],
    "recursive-catch": ["RecursiveCatch;(CatchesMidway;){3}__cxa_begin_catch"],
    "longjmp": ["(Protected;){4}Work", "(MarksOnce;){6}Escape"],
    "signals": ["OnOuter;.*;OnInner;Work", "Faults;Store;OnFault;Work", "OnHangUp;."],
    "timer": ["Timer;(Tree;)+.*OnTick;Leaf"],
    "threads": [r"^\[libc.so.6\];Climber;Tree", "Quitter;Guard::~Guard", "Parent;Callbacks"],
}


@pytest.mark.parametrize("part", SIGHTS)
def test_each_way_into_and_out_of_a_function(part):
    recording, truth = record(*VDSO, capture_calls(part))
    assert_has(truth.folded(), *SIGHTS[part])
    assert_same(folded(truth, recording), truth.folded())


def test_gcc():
    recording, truth = record(*VDSO, capture_calls(*PARTS, "threads", compiler="gcc"))
    assert_same(folded(truth, recording), truth.folded())


def test_a_static_program():
    flags = ["-O2", "-g", "-static", "-ffunction-sections"]
    sources = [SUPPORT / "calls" / name for name in ("calls.cc", "part.cc")]
    run(*CLANG, *flags, *sources, "-o", "app")
    recording, truth = record(*VDSO, capture_stacks("./app", *PARTS, "threads"))
    assert_same(folded(truth, recording), truth.folded())


def test_two_processes_of_the_workload():
    flows = [capture_stacks(WORKLOAD, seed, 3, name=f"run{seed}") for seed in (1, 2)]
    recording, truth = record("--cpus", 2, "--interrupt", 5000, *flows)
    assert_same(folded(truth, recording), truth.folded())


WHOLE = {
    "one-buffer": BUSY,
    "timestamps": f"{BUSY} {PERF}",
    "a-buffer-for-each-cpu": f"{BUSY} {PERF} {TRBE}",
    "vmid-broadcast-cycles": f"{BUSY} --vmid --broadcast --cycles --cpus 7",
    "return-stack": f"{BUSY} --return-stack 4",
    "return-stack-timestamps": f"--interrupt 3000 {PERF} {TRBE} --return-stack 15",
    "one-cpu": f"{BUSY} {TRBE} --cpus 1",
}


def flat_total():
    return sum(counts.instructions.total() for counts in read_truth(Path("app.truth")).values())


@pytest.mark.parametrize("machine", WHOLE)
def test_threads_that_move_between_cpus_and_buffers(machine):
    flow = capture_calls(*PARTS, "timer", "threads")
    recording, truth = record(*VDSO, *WHOLE[machine].split(), flow)
    found = folded(truth, recording)
    # An interrupt, or branch broadcast, can cut off a thread's first instructions before they show
    # that it is new.
    found[("__clone",)] += found.pop((UNKNOWN, "__clone"), 0)
    assert_same(found, truth.folded())
    assert found.total() == flat_total() == stats(recording, "--symdir=symdir")["instructions"]


def test_a_buffer_for_one_thread():
    machine = f"{BUSY} --dialect per-thread --cpus 1"
    recording, truth = record(*VDSO, *machine.split(), capture_calls(*PARTS))
    assert_same(folded(truth, recording), truth.folded())


LOSSY = {
    "overflow": "--overflow 500",
    "overflow-return-stack": f"{BUSY} --overflow 300 --return-stack 8",
    "strobe": f"--strobe 300 {PERF}",
    "wrapped": "--wrapped --chunk-bytes 40000 --interrupt 500",
    "wrapped-buffers": f"--wrapped --chunk-bytes 20000 --interrupt 500 {TRBE} {PERF}",
    "lost-chunks": "--lose 3 --chunk-bytes 2000 --interrupt 500",
    "lost-chunks-of-one-cpu": f"--lose 3 --chunk-bytes 2000 --interrupt 500 {TRBE} {PERF}",
    "no-order-between-buffers": f"{BUSY} {TRBE}",
    "lost-chunks-and-no-order": f"--lose 4 --chunk-bytes 2000 --interrupt 200 {TRBE}",
}


@pytest.mark.parametrize("machine", LOSSY)
def test_gaps_leave_true_suffixes(machine):
    flow = capture_calls(*PARTS, "timer", "threads")
    recording, truth = record(*VDSO, *LOSSY[machine].split(), flow)
    found = folded(truth, recording)
    assert_true_suffixes(found, truth.folded())
    assert found.total() == flat_total()
    # Giving up on every stack would be true as well. Only Tree runs too long to fall into a gap.
    assert_has(found, "(Tree;){4}Work;Leaf$")


def test_an_address_filter_leaves_true_suffixes():
    recording, truth = record("--only", "/target/app", capture_calls(*PARTS, "threads"))
    found = folded(truth, recording)

    # The trace shows only which file was branched to, and a lazy binding goes to the loader first.
    def unnamed(stack):
        return tuple(re.sub(r"^\[.*\.so.*", "[library]", name) for name in stack)

    expected = regrouped(with_only_the_program(truth), unnamed)
    assert_true_suffixes(regrouped(found, unnamed), expected)
    assert_has(found, r"^_start;\[libc.so.6\];main;Callbacks;\[libc.so.6\];Compare;Work")


@pytest.mark.parametrize("dialect", ["simpleperf", "perf"])
def test_a_start_in_the_middle_learns_outer_frames_from_returns(dialect):
    source = """
    volatile int sink;
    [[gnu::noinline]] void Spin() { for (int i = 0; i < 200000; ++i) sink = i; }
    [[gnu::noinline]] void Middle() { Spin(); sink = 1; }
    int main() { Middle(); return sink - 1; }
    """
    build("app", source, *CLANG, "-O1", "-g", "-nostdlib++")
    recording, truth = record("--attach", 100000, "--dialect", dialect, capture_stacks("./app"))
    found = folded(truth, recording)
    assert_true_suffixes(found, truth.folded())
    (spin,) = (stack for stack in found if stack[-1] == "Spin()")
    # The C library's frame that calls main is the last that anything returns to.
    assert spin == (UNKNOWN, "[libc.so.6]", "main", "Middle()", "Spin()")
    assert whole_share(found) == 0


def test_threads_that_start_after_the_recorder_are_whole():
    recording, truth = record("--attach", 1000, capture_calls("threads"))
    found, expected = folded(truth, recording), truth.folded()
    assert_true_suffixes(found, expected)
    later = [stack for stack in expected if "Climber(void*)" in stack]
    assert later and all(found[stack] == expected[stack] for stack in later)


def test_a_jump_to_one_of_several_frames_invents_none():
    recording, truth = record(capture_calls("blind-longjmp", "inlining"))
    assert_true_suffixes(folded(truth, recording), truth.folded())


FIBRES = """
#include <ucontext.h>
volatile int sink;
ucontext_t contexts[2];
char other_stack[65536];
[[gnu::noinline]] void WorkA() { sink = 1; }
[[gnu::noinline]] void WorkB() { sink = 2; }
[[gnu::noinline]] void Loop(void (*work)(), int own) {
  for (int i = 0; i < 4; ++i) {
    work();
    swapcontext(&contexts[own], &contexts[!own]);
  }
}
[[gnu::noinline]] void TaskB() { Loop(WorkB, 1); sink = 3; }
[[gnu::noinline]] void TaskA() { Loop(WorkA, 0); sink = 4; }
[[gnu::noinline]] void Varying(int n) { volatile char bytes[n]; bytes[0] = 1; WorkA(); sink = 5; }
int main(int argc, char**) {
  getcontext(&contexts[1]);
  contexts[1].uc_stack = {other_stack, 0, sizeof other_stack};
  makecontext(&contexts[1], TaskB, 0);
  Varying(argc);
  Varying(argc);
  TaskA();
}
"""


def test_a_fibre_gets_no_frames_of_another():
    build("app", FIBRES, *CLANG, "-O1", "-g", "-w", "-nostdlib++")
    recording, _ = encode("app", capture("app"))
    found = read_folded(
        etmprof("profile", recording, "--symdir=symdir", "--format=folded", "-o-").stdout
    )
    lines = [re.sub(r"\([^;]*\)", "", ";".join(stack)) for stack in found]
    whole = r"_start;.*;main"
    for line in lines:
        if line.endswith("WorkB"):
            assert re.fullmatch(r"\[unknown\];(TaskB;)?Loop;WorkB", line)
        elif "Varying" in line:
            assert re.match(whole, line)
        elif line.endswith("WorkA"):
            assert re.fullmatch(
                rf"(({whole}|\[unknown\].*;main);TaskA|\[unknown\]);Loop;WorkA", line
            )
    assert_has(found, "TaskB;Loop;WorkB$", "TaskA;Loop;WorkA$", "Varying;WorkA$")


def without_loops(stack):
    kept = []
    for name in stack:
        kept = kept[: kept.index(name) + 1] if name in kept else [*kept, name]
    return tuple(kept)


def test_deep_recursion_is_folded_and_unfolds_again():
    recording, truth = record(*BUSY.split(), capture_calls("deep", "recursion"))
    found, expected = folded(truth, recording), truth.folded()
    assert max(map(len, expected)) > 1400 and max(map(len, found)) < FOLDING_DEPTH + 10
    assert_same(regrouped(found, without_loops), regrouped(expected, without_loops))
    shallow = [stack for stack in expected if len(stack) < FOLDING_DEPTH]
    assert all(found[stack] >= expected[stack] for stack in shallow)
    assert all(found[stack] == expected[stack] for stack in shallow if "Deep()" not in stack)


@pytest.mark.parametrize("missing", ["libpart.so", "libc.so.6"])
def test_a_missing_file_is_one_frame(missing):
    recording, truth = record(capture_calls("recursion", "tail-calls", "callbacks"))
    expected = truth.folded(without=[missing])
    assert_has(expected, rf"Callbacks;\[{missing}\];(Compare|Last);Work")
    Path("symdir/target", missing).unlink()
    assert_same(folded(truth, recording), expected)


def test_signals_need_no_vdso():
    recording, truth = record(capture_calls("signals", "timer"))
    assert_same(folded(truth, recording), truth.folded())


def innermost_of_missing_files(stack):
    """With neither file, a call from one to the other cannot be told from a jump."""
    pairs = zip(stack, [*stack[1:], "end"])
    return tuple(name for name, inner in pairs if name == UNKNOWN or name[0] + inner[0] != "[[")


def with_only_the_program(truth):
    return regrouped(truth.folded(without=set(truth.files) - {"app"}), innermost_of_missing_files)


def test_exceptions_and_jumps_through_missing_files_invent_no_frame():
    recording, truth = record(capture_calls(*PARTS, "threads"))
    expected = with_only_the_program(truth)
    shutil.rmtree("symdir/target")
    shutil.copy("app", "symdir")
    assert_true_suffixes(folded(truth, recording), expected)


def test_a_file_that_is_filtered_out_is_one_frame():
    recording, truth = record(*VDSO, capture_calls(*PARTS))
    expected = truth.folded(without=set(truth.files) - {"app"})
    assert_same(folded(truth, recording, "--binary=/app$"), expected)


@pytest.mark.parametrize(
    "machine", [WHOLE["a-buffer-for-each-cpu"], WHOLE["return-stack"], LOSSY["wrapped"], ""]
)
def test_threads_and_engines_change_nothing(machine):
    flows = capture_calls(*PARTS, "deep", "threads"), capture_stacks(WORKLOAD, 1, 12, name="other")
    recording, _ = encode("app", *VDSO, *machine.split(), *flows)
    digests = {}
    for how in ("-j1 --engine=fast", "-j5 --engine=fast", "-j2 --engine=opencsd"):
        etmprof("decode", recording, "--stacks", "--symdir=symdir", *how.split(), "-o", "list")
        digests[how] = zlib.crc32(Path("list").read_bytes()[:-4])
    assert len(set(digests.values())) == 1, digests
