"""Trace from real hardware. docs/testing.md says where the files come from."""

import re
from collections import Counter

import pytest

from counts import read_autofdo, read_llvm_text
from tools import PUBLIC, SHARED, autofdo, etmprof, run, stats

SIMPLEPERF = SHARED / "data/simpleperf"
SNAPSHOTS = SHARED / "data/snapshots"


def need(*paths):
    for path in paths:
        if not path.exists():
            pytest.skip(f"public test data is absent: {path}")
    return paths[0]


def unpacked(name):
    folder = need(PUBLIC / name)
    run("mkdir", "archive")
    run("tar", "--no-same-owner", "-xf", folder / "perf.data.tar.bz2", "-C", "archive")
    return [folder / "perf.data", "--symdir", "archive"]


def test_arms_sort_on_a_neoverse_n1():
    arguments = [*unpacked("sort_single_thread"), "--engine", "fast"]
    text = etmprof("profile", *arguments, "--format", "llvm-text", "-o", "-").stdout
    profile = read_llvm_text(text)
    assert (profile["bubble_sort", "5"], profile["bubble_sort", "6"]) == (783, 271)


@pytest.mark.parametrize("name", ["sort_single_thread", "sort_multi_thread"])
def test_engines_agree_on_a_neoverse_n1_and_lose_nothing(name):
    arguments = unpacked(name)
    fast, opencsd = (etmprof("dump", *arguments, "--engine", e).stdout for e in ("fast", "opencsd"))
    assert fast == opencsd
    assert stats(*arguments)["lost"] == {}


def test_cc1_on_a_juno_board():
    snapshot = need(SNAPSHOTS / "bugfix-exact-match")
    assert stats(snapshot, "--engine", "fast")["instructions"] == 7_581_461
    fast, opencsd = (etmprof("dump", snapshot, "--engine", e).stdout for e in ("fast", "opencsd"))
    assert fast == opencsd

    listing = run("trc_pkt_lister", "-ss_dir", snapshot, "-decode_only", "-logstdout").stdout
    ranges = Counter(re.findall(r"exec range=0x(\w+):\[0x(\w+)\]", listing))
    expected = {(first, f"{int(end, 16) - 4:x}"): n for (first, end), n in ranges.items()}
    assert {(a, b): int(n) for a, b, n in re.findall(r"range (\w+)-(\w+): (\d+)", fast)} == expected


def test_a_phone_gives_simpleperfs_counts_with_real_targets():
    recording = need(SIMPLEPERF / "perf_etm.data", PUBLIC / "etm")
    expected = read_autofdo((SIMPLEPERF / "expected/perf_inject.data").read_text())
    # The return at 1088 goes to the instruction after the only call of its function, at 10a0.
    branches = expected["/data/local/tmp/etm_test_loop"].branches
    branches[0x1088, 0x10A4] = branches.pop((0x1088, 0))
    assert autofdo(recording, "--symdir", PUBLIC / "etm", "--engine", "fast") == expected
