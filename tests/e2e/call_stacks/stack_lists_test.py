"""Branch lists carry stacks through every way of merging."""

import struct
from collections import Counter
from pathlib import Path

import pytest

from stack_runs import capture_calls, folded, record
from stacks import UNKNOWN, assert_same, assert_true_suffixes, regrouped
from tools import autofdo, etmprof, merged


def stored(name, *parts, flags=("--stacks",)):
    """Leaves NAME.data and the list NAME."""
    recording, truth = record(capture_calls(*parts, name=name), name=name)
    etmprof("decode", recording, *flags, "--symdir=symdir", "-o", name)
    return truth


def version_of(path):
    return struct.unpack_from("<I", Path(path).read_bytes(), 8)[0]


def flat_total(path):
    return sum(counts.instructions.total() for counts in autofdo(path).values())


def times(factor, stacks):
    return Counter({stack: factor * count for stack, count in stacks.items()})


def test_a_list_has_the_stacks_and_the_same_flat_counts():
    truth = stored("one", "recursion", "callbacks", "exceptions", "threads")
    assert_same(folded(truth, "one"), truth.folded())
    etmprof("decode", "one.data", "--symdir=symdir", "-o", "flat")
    assert autofdo("one") == autofdo("flat")
    assert (version_of("flat"), version_of("one")) == (1, 2)
    merged("flat")
    assert version_of("merged") == 1


def test_lists_add_up_in_any_order_and_grouping():
    one, two = stored("one", "recursion", "callbacks"), stored("two", "callbacks", "longjmp")
    both = merged("one", "two")
    assert_same(folded(one, "merged"), one.folded() + two.folded())
    assert merged("two", "one", "-j3") == both
    assert merged("two.data", "one", "--stacks", "--symdir=symdir") == both
    etmprof("merge", "one", "two", "-o", "by-build/")
    assert len(list(Path("by-build").glob("*.blist"))) > 3 and merged("by-build") == both


def test_the_counts_of_a_list_without_stacks_go_under_unknown():
    one, flat = stored("one", "recursion"), stored("flat", "inlining", "callbacks", flags=())
    merged("one", "flat")
    found = folded(one, "merged")
    whole = Counter({stack: count for stack, count in found.items() if stack[0] != UNKNOWN})
    assert_same(whole, one.folded())
    assert_true_suffixes(found - whole, flat.folded())
    assert (UNKNOWN, "Leaf(int)") in found and version_of("merged") == 2
    assert_same(folded(one, "flat"), found - whole)


def test_whole_weights_multiply_every_stack():
    one, two = stored("one", "recursion"), stored("two", "callbacks")
    merged("--weighted-input", "3,one", "two")
    assert_same(folded(one, "merged"), times(3, one.folded()) + two.folded())


@pytest.mark.parametrize("flags", ["--weighted-input 0.5,many", "--normalize many"])
def test_other_weights_keep_the_shares_and_the_sum(flags):
    truth = stored("one", "recursion", "threads")
    # Counts of 1 would round too coarsely.
    etmprof("merge", "--weighted-input", "101,one", "-o", "many")
    merged(*flags.split())
    found, expected = folded(truth, "merged"), truth.folded()
    assert found.total() == flat_total("merged") != expected.total()
    assert set(found) <= set(expected)
    for name in ("Climber(void*)", "Recursion()", "main"):
        shares = [
            regrouped(stacks, lambda stack: name in stack)[True] / stacks.total()
            for stacks in (found, expected)
        ]
        assert shares[0] == pytest.approx(shares[1], rel=0.02)


def test_trimming_keeps_the_stacks_of_what_stays():
    truth = stored("one", "recursion", "threads")
    merged("one", "--trim", "0.9")
    found, expected = folded(truth, "merged"), truth.folded()
    assert found <= expected and len(found) < len(expected)
    assert 0.9 * expected.total() <= found.total() == flat_total("merged") < expected.total()


def test_a_filter_acts_the_same_early_and_late():
    truth = stored("one", "callbacks", "exceptions", "threads")
    expected = truth.folded(without=set(truth.files) - {"app", "libpart.so"})
    chosen = "--binary=/(app|libpart.so)$"
    assert_same(folded(truth, "one", chosen), expected)
    late = merged("one", chosen)
    assert_same(folded(truth, "merged"), expected)
    assert merged("one.data", "--stacks", "--symdir=symdir", chosen) == late
