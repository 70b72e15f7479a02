"""The generator's stacks are those of the program's own unwinder, and its new trace is sound."""

from collections import Counter
from pathlib import Path

import pytest

from counts import read_truth
from stack_runs import PARTS, VDSO, capture_calls, record
from stacks import UNKNOWN, Place, assert_true_suffixes
from tools import FLOWS, TRACEGEN, autofdo, etmprof, run, stats


def unwound(line):
    """An unwinder gives the instruction after a call, but the very one that a signal came at."""
    words = line.split()
    for callee, word in zip(["", *words], words):
        if word != "signal":
            binary, _, address = word.rpartition("+")
            yield Place(binary, int(address) - 4 * (callee != "signal"))


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_the_unwinder_agrees(compiler):
    _, truth = record(capture_calls("probe", *PARTS, "blind-longjmp", compiler=compiler))
    assert probed(truth) == printed() and printed().total() > 100


def test_the_unwinder_agrees_in_threads():
    _, truth = record(capture_calls("probe", "threads"))
    assert probed(truth) == printed() and len({stack[-2] for stack in printed()}) == 2


def printed():
    return Counter(tuple(unwound(line)) for line in Path("app.out").read_text().splitlines())


def probed(truth):
    symbols = truth.functions["app"].symbols
    probe = next(start for start in symbols if symbols[start] == ["_Z5Probev"])
    stacks = Counter()
    for caller, binary, addresses, count in truth.ranges:
        if (binary, addresses[0]) == ("app", probe):
            stacks[tuple(truth.callers(caller))] += count
    return stacks


@pytest.mark.parametrize(
    "machine, loss",
    [
        ("--interrupt 50 --return-stack 4", None),
        ("--dialect perf --attach 1000 --raw --ete", None),
        ("--lose 3 --chunk-bytes 20000", "missing_data"),
        ("--lose 3 --chunk-bytes 20000 --dialect perf --raw --ete", "truncated_buffer"),
    ],
)
def test_opencsd_follows_signals_and_threads(machine, loss):
    flow = capture_calls("signals", "timer", "threads")
    recording, truth = record(*VDSO, *machine.split(), flow)
    flat = read_truth(Path("app.truth"))
    assert autofdo(recording, "--symdir=symdir", "--engine=opencsd") == flat and "[vdso]" in flat
    assert truth.folded().total() == sum(counts.instructions.total() for counts in flat.values())
    assert set(stats(recording, "--symdir=symdir")["lost"]) == {loss} - {None}


def test_a_fault_stops_a_block_midway():
    recording, truth = record(capture_calls("signals"))
    app = truth.functions["app"]
    (start,) = (start for start, names in app.symbols.items() if names == ["_Z6Faultsi"])
    ran = [row[2] for row in truth.ranges if row[1] == "app" and app.start_of(row[2][0]) == start]
    assert len(ran) == 2 and [*ran[0], *ran[1]] == [*range(start, start + app.sizes[start], 4)]
    assert etmprof("dump", recording, "--packets").stdout.count("Data Fault") == 1


def test_stacks_need_a_flow_with_registers():
    result = run(TRACEGEN, "encode", "--stacks", "-o", "run", FLOWS[0], status=1)
    assert "captured without --stacks" in result.stderr


@pytest.mark.parametrize(
    "claim, is_true",
    [
        ({"a b c": 2, "? c": 1}, True),
        ({"? b c": 2, "? d c": 1}, True),
        ({"? a b c": 2, "a d c": 1}, True),
        ({"? b c": 3}, False),
        ({"a b c": 2, "? b c": 1}, False),
        ({"b c": 2, "? c": 1}, False),
        ({"? a c": 1, "? c": 2}, False),
        ({"? c": 2}, False),
    ],
)
def test_the_check_of_suffixes_refuses_what_did_not_run(claim, is_true):
    truth = Counter({("a", "b", "c"): 2, ("a", "d", "c"): 1})
    found = Counter({tuple(key.replace("?", UNKNOWN).split()): n for key, n in claim.items()})
    if is_true:
        assert_true_suffixes(found, truth)
    else:
        with pytest.raises(AssertionError):
            assert_true_suffixes(found, truth)
