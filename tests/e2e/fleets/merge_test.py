"""Merging a fleet's uploads on one machine."""

import itertools
import json
import random
import shutil
import subprocess
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from consumers import llvm_numbers
from counts import read_truth
from tools import ETMPROF, FLOWS, ROOT, autofdo, encode, etmprof, fails, merged, run, stats
from uploads import APP, NEW, OLD, device, report


@pytest.fixture
def truths():
    return {name: device(name, turns) for name, turns in (("a", 100), ("b", 200), ("c", 4000))}


def last_stats():
    return json.loads(Path("stats.json").read_text())


def calls(*arguments):
    """How often Step and Once were called."""
    found = llvm_numbers(*arguments, "--symdir", "builds")
    return found.get(("_Z4Stepi", "head"), 0), found.get(("_Z4Oncev", "head"), 0)


def tar(name, *members):
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as archive:
        for member in members:
            archive.add(member)
    return name


def test_archives_of_any_form_give_the_bytes_of_their_members(truths):
    whole = merged("a", "b", "c")
    assert autofdo("merged") == read_truth(*truths.values())
    report("one.zip", "a", "b.data"), report("two.zip", "c", method=zipfile.ZIP_STORED)
    run("zstd", "-q", tar("all.tar", "./one.zip", "two.zip"))
    with open(tar("all.tgz", "a", "b", "c"), "rb") as stdin:
        assert merged("-", stdin=stdin) == whole
    for inputs in (["one.zip", "two.zip"], ["all.tar"], ["all.tar.zst"]):
        assert merged(*inputs, "--symdir", "builds", "--binary", APP, "--strict") == whole
        assert last_stats()["inputs"] == last_stats()["binaries"][0]["recordings"] == 3


def test_any_order_grouping_and_number_of_threads_gives_the_same_bytes(truths):
    device("old", 50, OLD)
    device("late", 70)
    etmprof("decode", "late.data", "-o", "unresolved")
    etmprof("inject", "-i", "b.data", "--symdir=builds", "--output=branch-list", "-o", "theirs")
    inputs = ["a", "b", "c", "old", "unresolved", "theirs"]
    seeded = random.Random(1)
    for symdir in ([], ["--symdir", "builds"]):
        whole = merged(*inputs, *symdir)
        for threads in (1, 2, 7):
            seeded.shuffle(inputs)
            cut = seeded.randrange(1, len(inputs))
            merged(*inputs[:cut], *symdir, "-j", threads)
            assert merged(*inputs[cut:], "merged", *symdir, "-j", threads) == whole


def test_a_damaged_input_contributes_nothing(truths):
    good = merged("a", "b")
    content = Path("c").read_bytes()
    Path("cut").write_bytes(content[:-9])
    Path("empty").touch()
    Path("cut.zip").write_bytes(report("x.zip", "c", "c.data").read_bytes()[:-30])
    Path("cut.tar").write_bytes(Path(tar("x.tar", "c", "builds")).read_bytes()[:8000])
    # Here only one member is damaged, and only the archive's checksum can tell.
    stored = bytearray(report("x.zip", "c.data", "b", method=zipfile.ZIP_STORED).read_bytes())
    stored[stored.index(b"/target/app") + 3] ^= 1
    Path("flipped.zip").write_bytes(stored)

    Path("short.tar").write_bytes(Path("x.tar").read_bytes()[: 512 * (3 + -(-len(content) // 512))])
    Path("sum.tgz").write_bytes(Path(tar("x.tgz", "c")).read_bytes()[:-8] + bytes(8))

    bad = ["cut", "cut.tar", "cut.zip", "empty", "flipped.zip", "short.tar", "sum.tgz"]
    assert merged("a", *bad, "--symdir", "builds") == good
    names = [row["input"].split("!")[0] for row in last_stats()["skipped"]]
    assert names == bad and last_stats()["skipped_inputs"] == len(bad)
    assert "cut.zip: cannot be read" in fails("merge", "a", "cut.zip", "--strict")
    assert "none of the 2 inputs" in fails("merge", "cut", "empty")


def test_an_unresolved_list_that_does_not_fit_is_skipped_alone(truths):
    device("old", 500, OLD)
    Path("liar.data").write_bytes(
        Path("old.data").read_bytes().replace(bytes.fromhex(OLD), bytes.fromhex(NEW))
    )
    etmprof("decode", "liar.data", "-o", "liar")
    assert merged("a", "b") == merged("a", "liar", "b", "--symdir", "builds")
    assert "wrong code" in last_stats()["skipped"][0]["cause"]


def test_identical_inputs_count_once(truths):
    shutil.copy("a", "again")
    inputs = ["a", "again", report("r.zip", "a", "b"), "b"]
    assert calls(*inputs) == (300, 2) and stats(*inputs)["duplicate_inputs"] == 3
    assert calls(*inputs, "--keep-duplicates") == (700, 5)
    Path("seen").write_text(etmprof("dump", "--digests", "r.zip").stdout)
    assert calls("a", "b", "c", "--skip-digests", "seen") == (4000, 1)


def test_the_earlier_sum_is_never_skipped(truths):
    etmprof("merge", "a", "-o", "sum")
    Path("seen").write_text(etmprof("dump", "--digests", "a", "sum").stdout)
    etmprof("merge", "a", "sum", "b", "--skip-digests", "seen", "-o", "sum")
    assert calls("sum") == (300, 2)


def test_a_folder_keeps_the_users_own_lists(truths):
    etmprof("merge", "a", "-o", "lists/")
    (link,) = Path("lists").glob("app-*")
    link.rename("lists/mine.blist")
    link.symlink_to("mine.blist")
    shutil.copy("b", "lists/device.blist")
    assert "can be removed" in etmprof("merge", "lists", "-o", "lists/").stderr
    assert calls(link) == (300, 2) and calls("lists/device.blist") == (200, 1)


def test_weights(truths):
    assert calls("--weighted-input", "3,a", "b") == (500, 4)
    assert calls("a", "--weighted-input", "3,a") == (300, 3)
    for weight in ("0,a", "-1,a", "a", "1e3,a", "2,"):
        etmprof("merge", f"--weighted-input={weight}", "-o", "x", status=2)


def test_counts_saturate(truths):
    merged("--weighted-input", f"{2**63},a", "--weighted-input", f"{2**63},b")
    assert set(autofdo("merged")[APP].branches.values()) == {2**64 - 1}


def test_ageing_forgets_a_build_that_no_longer_runs(truths):
    device("old", 8, OLD)
    etmprof("merge", "old", "-o", "all/")
    for day in range(1, 30):
        etmprof("merge", "--weighted-input", "0.5,all", "a", "--keep-duplicates", "-o", "all/")
        if day <= 3:
            assert calls("all", "--build-id", OLD)[0] == 8 >> day
    assert [path.name for path in Path("all").iterdir()] == [f"app-{NEW}.blist"]
    assert calls("all")[0] == pytest.approx(200, abs=2)
    assert "another folder" in etmprof("merge", "all", "--binary=x", "-oall/", status=1).stderr


def test_ageing_is_fair_to_small_counts():
    recording, truth = encode("run", FLOWS[0])
    merged(recording, "--symdir", "symdir", "--binary", "workload")
    for _ in range(7):
        merged("--weighted-input", "0.99,merged")
    everything = read_truth(truth)["/target/workload"].instructions.total()
    assert last_stats()["instructions"] == pytest.approx(everything * 0.99**7, rel=0.01)


def test_nothing_stored_is_lost_to_a_mistake(truths):
    before = Path("a").read_bytes()
    assert "would be lost" in fails("merge", "a", "b", "--stats", "./a")
    Path("a").write_bytes(before[:-1])
    assert "also the output" in etmprof("merge", "a", "b", "-o", "a", status=1).stderr
    assert Path("a").read_bytes() == before[:-1]


def test_normalising_gives_a_busy_device_the_same_say(truths):
    sizes = [stats(name, "--normalize")["instructions"] for name in "ac"]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.2)
    # Each calls Once one time, in 100 and in 4000 steps: the mean of the two rates, not of the sum.
    steps, once = calls("a", "c", "--normalize")
    assert once / steps == pytest.approx((1 / 100 + 1 / 4000) / 2, rel=0.1)
    assert calls("a.data", "c.data", "--normalize") == (steps, once)
    # A report is one device, however many lists it has.
    halves = stats(report("r.zip", "a", "c"), "--normalize")["instructions"]
    assert halves == pytest.approx(sum(sizes) / 2, rel=0.001)


def test_builds_are_summed_by_function_and_never_by_address(truths):
    old = device("old", 50, OLD)
    merged("a", "old")
    assert calls("merged") == (150, 2)
    for format in ("autofdo", "bolt", "profgen", "symbol-order"):
        error = fails("profile", "merged", "--symdir", "builds", "--format", format)
        assert OLD in error and NEW in error and "--build-id" in error
    assert autofdo("merged", "--build-id", OLD[:6]) == read_truth(old)
    assert OLD in fails("merge", "merged", "--build-id", "ABC")


def test_a_folder_gets_a_list_for_each_build_and_they_add_up(truths):
    old = device("old", 50, OLD)
    etmprof("merge", "a", "old", "-o", "out/")
    assert sorted(p.name for p in Path("out").iterdir()) == [f"app-{OLD}.blist", f"app-{NEW}.blist"]
    assert autofdo(f"out/app-{OLD}.blist") == read_truth(old)
    etmprof("merge", "out", "b", "-o", "out/")
    assert merged("out") == merged("a", "b", "old")


def test_trimming_keeps_the_share_and_reports_the_rest(truths):
    everything = read_truth(truths["c"])[APP].instructions
    merged("c", "--trim", "0.99")
    hot = Counter({at: n for at, n in everything.items() if n > 100})
    kept = autofdo("merged")[APP].instructions
    assert kept.keys() == hot.keys() and 0.99 < kept.total() / everything.total() < 1
    assert last_stats()["lost"]["trimmed"] == everything.total() - kept.total()
    assert last_stats()["instructions"] == kept.total()
    etmprof("merge", "c", "--trim", "99", "-o", "x", status=2)


@pytest.mark.parametrize("call", ["write", "fdatasync", "/^rename", "fsync"])
def test_a_kill_at_any_step_leaves_a_whole_file(truths, call):
    before, after = Path("a").read_bytes(), merged("a", "b")
    for number in itertools.count(1):
        Path("a").write_bytes(before)
        kill = ["strace", "-o", "log", "-e", f"inject={call}:signal=KILL:when={number}"]
        status = subprocess.run([*kill, ETMPROF, "merge", "a", "b", "-o", "a"]).returncode
        assert Path("a").read_bytes() in (before, after)
        if status == 0:
            break
    assert number > 1


def test_the_example(tmp_path):
    output = run(ROOT / "examples/fleet/run.sh", ROOT, tmp_path / "with space").stdout
    assert "skipped uploads/device6" in output and "Wrote router.afdo for 2 binaries" in output
    today = json.loads((tmp_path / "with space/today.json").read_text())
    assert (today["inputs"], today["duplicate_inputs"], today["unresolved_paths"]) == (5, 1, 0)
    assert sorted(binary["recordings"] for binary in today["binaries"]) == [2, 3]
