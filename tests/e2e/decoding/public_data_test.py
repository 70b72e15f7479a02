"""Trace from hardware and from Arm's models. docs/testing.md says where the files come from."""

import re
from collections import Counter
from pathlib import Path

import pytest

from counts import read_autofdo, read_llvm_text
from stacks import UNKNOWN, read_folded
from tools import PUBLIC, SHARED, autofdo, etmprof, fails, need, run, stats

SIMPLEPERF = SHARED / "data/simpleperf"
SNAPSHOTS = SHARED / "data/snapshots"


def with_archive(name):
    folder = need(PUBLIC / name)
    return [folder / "perf.data", "--symdir", folder / "perf.data.tar.bz2"]


def test_arms_sort_on_a_neoverse_n1():
    arguments = [*with_archive("sort_single_thread"), "--engine", "fast"]
    text = etmprof("profile", *arguments, "--format", "llvm-text", "-o", "-").stdout
    profile = read_llvm_text(text)
    assert (profile["bubble_sort", "5"], profile["bubble_sort", "6"]) == (783, 271)


@pytest.mark.parametrize("name", ["sort_single_thread", "sort_multi_thread"])
def test_engines_agree_on_a_neoverse_n1_and_lose_nothing(name):
    arguments = with_archive(name)
    fast, opencsd = (etmprof("dump", *arguments, "--engine", e).stdout for e in ("fast", "opencsd"))
    assert fast == opencsd
    assert stats(*arguments)["lost"] == {}


def folded_sort(name):
    arguments = with_archive(name)
    stacks = read_folded(etmprof("profile", *arguments, "--format=folded", "-o-").stdout)
    assert stacks.total() == stats(*arguments)["instructions"]
    return stacks


def test_the_sort_is_under_main_on_a_neoverse_n1():
    stacks = folded_sort("sort_single_thread")
    (sort,) = (stack for stack in stacks if stack[-1] == "bubble_sort")
    assert sort[:2] == ("_start", "__libc_start_main") and sort[2] == "main"
    # The comparison alone runs 783 times.
    assert stacks[sort] > 783 and set(sort[3:]) <= {"sort_array", "bubble_sort"}


def test_the_sorts_of_two_threads_are_not_under_main():
    stacks = folded_sort("sort_multi_thread")
    (sort,) = (stack for stack in stacks if stack[-1] == "bubble_sort")
    assert sort[0] != UNKNOWN and "main" not in sort
    assert any(stack[-2:] == ("main", "print_array") for stack in stacks)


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


def blanked(counts):
    """Each branch's count by its source, since simpleperf has no indirect targets."""
    sources = Counter()
    for (source, _), count in counts.branches.items():
        sources[source] += count
    return counts.instructions, sources


@pytest.mark.parametrize(
    "name, expected",
    [
        ("perf_etm_2019.data", "perf_inject.data"),
        ("perf_with_unformatted_trace.data", "perf_inject.data"),
        ("perf_etm.bare.branch_list", "perf_inject.data"),
        ("perf_etm.v1.branch_list", "perf_inject.data"),
        ("perf_for_small_binary.data", "perf_inject_small.data"),
        ("perf_for_small_binary.v1z.branch_list", "perf_inject_small.data"),
    ],
)
def test_simpleperfs_files_give_its_counts(name, expected):
    (ours,) = autofdo(need(SIMPLEPERF / name, PUBLIC / "etm"), "--symdir", PUBLIC / "etm").values()
    (theirs,) = read_autofdo((SIMPLEPERF / "expected" / expected).read_text()).values()
    assert blanked(ours) == blanked(theirs)


def test_lbr_samples_give_simpleperfs_counts():
    etmprof(
        "inject", "-i", need(SIMPLEPERF / "perf_lbr.data"), "--binary=lbr_test_loop", "-o", "text"
    )
    ours = read_autofdo(Path("text").read_text())
    expected = read_autofdo((SIMPLEPERF / "expected/inject_lbr.data").read_text())
    # simpleperf misses the one run that starts where the kernel returned to the program.
    expected["/home/yabinc/lbr_test_loop"].add_range(0x948, 0x94D, 1)
    assert ours == expected


def paths_of(source):
    """By binary: the count of each start and its atoms."""
    binaries = {}
    for text in etmprof("dump", source).stdout.split("\nbinary ")[1:]:
        paths = binaries[text.split()[0]] = Counter()
        for start, atoms, count in re.findall(r"path (\w+) ([EN]+) .*: (\d+)", text):
            paths[int(start, 16), atoms] += int(count)
    return binaries


def test_a_phones_kernel_gives_the_paths_of_simpleperfs_list():
    ours = paths_of(need(SIMPLEPERF / "perf_kernel.data"))
    theirs = paths_of(SIMPLEPERF / "perf_kernel.v1z.branch_list")
    assert len(theirs) == 5
    # simpleperf drops what ran below _stext.
    kernel = ours["[kernel.kallsyms]"]
    assert sum(kernel.pop(path) for path in list(kernel) if path[0] >= 2**64 - 0x1D000) > 600
    # simpleperf measures from a module's .text, which here comes a page after its base.
    for name, paths in theirs.items():
        shift = 0x1000 * name.endswith(".ko")
        assert ours.pop(name) == {(start + shift, atoms): n for (start, atoms), n in paths.items()}
    assert not any(ours.values())


def test_a_phones_module_is_placed_after_its_plts():
    need(SIMPLEPERF, PUBLIC / "etm")
    arguments = ("--symdir", PUBLIC / "etm", "--binary", "rq_stats")
    (module,) = stats(SIMPLEPERF / "perf_kernel.data", *arguments)["binaries"]
    assert module["instructions"] > 0 and not module["lost"] and not module["unresolved_paths"]
    from_list = autofdo(SIMPLEPERF / "perf_kernel.v1z.branch_list", *arguments)
    assert autofdo(SIMPLEPERF / "perf_kernel.data", *arguments) == from_list


def test_files_that_give_no_profile_say_why():
    assert "missing_data" in fails("decode", need(SIMPLEPERF / "perf_with_missing_aux_data.data"))
    for name in ("perf_kernel.data", "perf_kernel.v1z.branch_list", "old_branch_list.data"):
        assert stats(SIMPLEPERF / name)["unresolved_paths"] > 0
        assert "kernel" in fails("profile", SIMPLEPERF / name, "--binary", "kallsyms")
    assert "wrong code" in fails("decode", SNAPSHOTS / "juno_r1_1")
    assert "kernel_dump.bin cannot be read" in fails("decode", SNAPSHOTS / "juno-ret-stck")
    assert "unmapped" in fails("decode", SNAPSHOTS / "init-short-addr")


def test_etm_after_perf_inject_strip():
    recording, *symdir = with_archive("sort_single_thread")
    Path("home/.debug").mkdir(parents=True)
    run("tar", "--no-same-owner", "-xf", symdir[1], "-C", "home/.debug")
    run("perf", "inject", "-f", "--itrace=i100il64", "--strip", "-i", recording, "-o", "stacks")
    (sampled,), (traced,) = (
        autofdo(path, "--binary", "sort").values() for path in ("stacks", recording)
    )
    hottest = {at for at, count in traced.instructions.items() if count >= 783}
    assert set() < hottest < set(sampled.instructions) <= set(traced.instructions)


def opencsd_ranges(snapshot):
    """The number of instructions in each range, over all of the snapshot's buffers."""
    sizes = []
    for buffer in re.findall(r"^name=(\S+)", (snapshot / "trace.ini").read_text(), re.M):
        flags = ["-decode_only", "-logstdout", "-src_name", buffer]
        listing = run("trc_pkt_lister", "-ss_dir", snapshot, *flags).stdout
        sizes += map(int, re.findall(r"INSTR_RANGE.*num_i\((\d+)", listing))
    return sizes


@pytest.mark.parametrize(
    "name",
    "Snowball a57_single_step ete-bc-instr ete-wfet ete_spec_1 ete_spec_3 maxspec78_commopt0 "
    "src_addr tc2-ptm-rstk-t32 tme_simple tme_test trace_file_vmid ts_marker".split(),
)
def test_snapshots_give_opencsds_count(name):
    assert stats(need(SNAPSHOTS / name))["instructions"] == sum(opencsd_ranges(SNAPSHOTS / name))


@pytest.mark.parametrize("name, cause", [("ete_ip", "no_address"), ("q_elem", "misfit")])
def test_ranges_that_opencsd_makes_up_are_counted_as_lost(name, cause):
    # Before some exceptions it walks straight through thousands of instructions, branches and all.
    real = sum(size for size in opencsd_ranges(need(SNAPSHOTS / name)) if size < 9000)
    found = stats(SNAPSHOTS / name)
    assert found["instructions"] == real and found["lost"][cause]


# From OpenCSD 1.8.0, over all buffers.
@pytest.mark.parametrize(
    "name, count", [("pauth_lr", 1329), ("feat_cmpbr", 110), ("ete-ite-instr", 65)]
)
def test_what_is_newer_than_debians_opencsd(name, count):
    assert stats(need(SNAPSHOTS / name), "--engine", "fast")["instructions"] == count
    result = etmprof("dump", SNAPSHOTS / name, "--engine", "opencsd")
    assert f"instructions: {count}\n" in result.stdout or "OpenCSD 1.8.0" in result.stderr


@pytest.mark.parametrize(
    "name, feature",
    [
        ("ete_spec_1", "speculation"),
        ("q_elem", "Q elements"),
        ("Snowball", "PTM"),
        ("tme_simple", "transactions"),
    ],
)
def test_the_fast_engine_names_what_it_declines(name, feature):
    assert feature in fails("decode", need(SNAPSHOTS / name), "--engine", "fast")
