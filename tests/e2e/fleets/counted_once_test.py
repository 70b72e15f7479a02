"""A list remembers its recordings, and no one upload or full disk can spoil it."""

import json
import os
import struct
import subprocess
from pathlib import Path

import pytest
from counts import read_truth
from scenario import AT, SYNC, TAKEN, Scenario, address, assemble, calls, start, stop
from tools import ETMPROF, ROOT, etmprof, fails, instructions, merged, run, stats

SYMDIR = ["--symdir", "symdir"]


@pytest.fixture(autouse=True)
def binaries(own_folder):
    for name in "ab":
        assemble(name, "ret", f"-Wl,--build-id=0x{name * 16}")


def upload(name, in_a, in_b=0):
    """One instruction a call."""
    scenario = Scenario()
    scenario.name(1, name)
    scenario.map(1, AT, "/a")
    scenario.map(1, AT + 4096, "/b")
    for at, count in (AT, in_a), (AT + 4096, in_b):
        if count:
            scenario.chunk(SYNC + calls(count, 1, at))
    Path(name).parent.mkdir(exist_ok=True)
    return scenario.write(name)


def store(*arguments, output="all"):
    return etmprof("merge", *arguments, *SYMDIR, "-o", output).stderr


def test_lists_that_hold_each_other_count_once_in_any_order():
    one, two, three = (upload(f"r{n}", 10**n) for n in range(3))
    store(one, two, output="early")
    store("early", three, output="late")
    store(one, output="first")
    whole = Path("late").read_bytes()
    assert instructions("late") == {"/a": 111}
    assert merged("first", "early", two, "late", *SYMDIR) == merged("late", "early") == whole
    assert instructions("late", "early", "--keep-duplicates") == {"/a": 122}


def test_lists_that_overlap_in_part_are_an_error_with_a_way_on():
    one, two, three = (upload(f"r{n}", 10**n) for n in range(3))
    store(one, two, output="early")
    store(two, three, output="late")
    error = fails("merge", "early", "late")
    assert "1 of its 2 recordings" in error and "--skip-digests" in error
    store(two, three, "--skip-digests", "early", output="late")
    assert instructions("early", "late") == {"/a": 111}


def test_the_parts_of_a_recording_add_up_and_then_the_whole_adds_nothing():
    recording = upload("r", 1, 10)
    store(recording, "--binary", "/a")
    store("all", recording, "--binary", "/a")
    assert instructions("all") == {"/a": 1}
    store("all", recording)
    assert Path("all").read_bytes() == merged(recording, *SYMDIR)

    store(recording, output="parts/")
    for first in Path("parts").iterdir():
        assert merged(first, recording, *SYMDIR) == merged("parts") == Path("all").read_bytes()


def test_a_list_does_not_claim_the_part_that_was_skipped():
    recording, other = upload("r", 1, 10), upload("other", 100)
    store(recording, "--binary", "/a", output="first")
    store(recording, other, "--skip-digests", "first", output="second")
    assert instructions("second") == {"/a": 100, "/b": 10}
    assert instructions("first", "second") == {"/a": 101, "/b": 10}
    assert instructions("first", "second", recording, *SYMDIR) == {"/a": 101, "/b": 10}


def test_one_list_of_a_large_folder_knows_its_recordings():
    for number in range(300):
        upload(f"monday/{number}", 1, 2)
    store("monday", output="old/")
    store("old", upload("tuesday", 1, 5), output="new/")
    (old,), (new,) = Path("old").glob("b-*"), Path("new").glob("b-*")
    assert new.stat().st_size < 1000
    assert instructions(old, new, "monday/7", *SYMDIR) == {"/a": 1, "/b": 605}


def test_lists_in_archives_count_as_loose_ones_do():
    for number in range(300):
        upload(f"monday/{number}", 1, 2)
    store("monday", output="big/")
    store("monday/1", "monday/2", output="some")
    run("tar", "cf", "big.tar", "big")
    run("tar", "cf", "both.tar", "some", "big")
    for inputs in ["big.tar", "monday"], ["some", "big.tar"], ["both.tar"]:
        assert instructions(*inputs, *SYMDIR) == {"/a": 300, "/b": 600}


def test_a_filtered_whole_replaces_only_that_part_of_the_half():
    whole = upload("whole", 1000, 1000)
    Path("half").write_bytes(whole.read_bytes()[:-5000])
    store("half")
    store("all", whole, "--binary", "/b")
    assert instructions("all") == {"/a": 1000, "/b": 1000}


def test_a_rerun_trims_nothing_more():
    daily = ["all", upload("new", 10, 1000), "--trim", "0.9"]
    store(upload("old", 1))
    assert "Trimmed" in store(*daily) and "Trimmed" not in store(*daily)


def test_trace_that_needed_its_binary_is_added_once_that_comes(trace_loop):
    recording, truth = trace_loop(machine=["--return-stack", 8])
    os.rename("symdir/target/loop", "late")
    store(recording)
    before = Path("all").read_bytes()
    store("all", recording)
    assert Path("all").read_bytes() == before
    os.rename("late", "symdir/target/loop")
    for _ in range(2):
        store("all", recording)
        ran = read_truth(truth)["/target/loop"].instructions.total()
        assert instructions("all")["/target/loop"] == ran


def test_a_stored_list_of_version_3_still_knows_its_cut_recording():
    """It has 8 calls of a whole recording, and the first of the two chunks of version3.data."""
    stored = ROOT / "tests/data/version3.blist"
    assert instructions(stored) == {"/a": 108}
    assert instructions(stored, stored.with_suffix(".data"), *SYMDIR) == {"/a": 108, "/b": 50}


def test_a_piped_recording_is_the_same_as_its_file():
    scenario = Scenario()
    scenario.map(1, AT, "/a")
    scenario.chunk(SYNC + calls(7, 1))
    Path("pipe").write_bytes(scenario.as_pipe())
    store("pipe")
    for piped in "pipe", "all":
        run("sh", "-c", f"cat {piped} | {ETMPROF} merge all - --symdir symdir -o all")
        assert instructions("all") == {"/a": 7}


def test_half_a_list_does_not_hide_the_whole():
    store(upload("r", 5), output="2-whole")
    Path("1-half").write_bytes(Path("2-whole").read_bytes()[:-9])
    assert instructions("1-half", "2-whole") == {"/a": 5}


@pytest.mark.parametrize("rolling", ["all", "all/"])
def test_one_command_normalises_ages_and_adds_and_a_rerun_changes_nothing(rolling):
    upload("uploads/monday", 10)
    store("uploads", "--normalize", output=rolling)
    upload("uploads/tuesday", 0, 1000)
    daily = ["--weighted-input", f"0.5,{rolling}", "uploads", "--normalize"]
    store(*daily, output=rolling)
    after = {"/a": 50_000_000, "/b": 100_000_000}
    assert instructions(rolling) == after
    assert "nothing is aged" in store(*daily, output=rolling) and instructions(rolling) == after

    store("--weighted-input", f"0.5,{rolling}", "--trim", "0.9", output=rolling)
    store(rolling, "uploads", output=rolling)
    assert instructions(rolling) == {"/a": 25_000_000, "/b": 50_000_000}


def test_the_whole_replaces_an_aged_half_also_as_a_list():
    whole = upload("whole", 1000, 1000)
    Path("half").write_bytes(whole.read_bytes()[:-5000])
    store("half", upload("other", 8))
    store("--weighted-input", "0.5,all")
    assert "missing_data" in stats("all")["lost"]
    store(whole, output="decoded")
    store("all", "decoded")
    assert instructions("all") == {"/a": 1004, "/b": 1000} and not stats("all")["lost"]
    store("all", "half")
    assert instructions("all") == {"/a": 1004, "/b": 1000}


@pytest.mark.parametrize("build_id", [b"", b"\xaa" * 8], ids=["by-name", "by-id"])
def test_an_upload_that_does_not_fit_costs_only_itself_when_its_binary_comes_late(build_id):
    scenario = Scenario()
    scenario.map(1, AT, "/a", build_id=build_id)
    scenario.chunk(SYNC + start(AT, 1) + (TAKEN * 3 + address(AT)) * 900 + stop(AT))
    store(upload("good", 10))
    etmprof("merge", "all", scenario.write("bad"), "-o", "all")
    store("all", upload("next", 5))
    assert stats("all")["instructions"] == 15
    assert (
        ":15"
        in etmprof("profile", "all", *SYMDIR, "--format=autofdo", "--build-id=aa", "-o-").stdout
    )


def test_the_hosts_own_file_is_not_taken_for_an_upload_with_no_id():
    scenario = Scenario()
    scenario.map(1, AT, str(Path("symdir/a").absolute()))
    scenario.chunk(SYNC + calls(7, 1))
    assert stats(scenario.write("r"))["instructions"] == 0


@pytest.mark.parametrize("trouble", [["prlimit", "--fsize=9000"], ["env", "TMPDIR=/nonexistent"]])
def test_the_machines_trouble_fails_and_changes_nothing(trouble):
    store(upload("first", 1))
    before = Path("all").read_bytes()
    inputs = ["all", upload("small", 2), upload("large", 100_000)]
    result = run(*trouble, ETMPROF, "merge", *inputs, "--stacks", *SYMDIR, "-o", "all", status=1)
    assert "TMPDIR" in result.stderr and Path("all").read_bytes() == before


def test_the_folder_is_synced_after_the_rename():
    watched = ["strace", "-y", "-o", "log", "-e", "trace=/^rename,fsync"]
    run(*watched, ETMPROF, "merge", upload("r", 1), "-o", "all")
    *_, renamed, synced, _ = Path("log").read_text().splitlines()
    assert renamed.startswith("rename") and f"<{Path.cwd()}>" in synced


def test_hidden_names_are_reported():
    upload("uploads/plain", 1)
    upload("uploads/.partial", 10)
    assert stats("uploads", *SYMDIR)["passed_over"] == ["uploads/.partial"]
    assert "passed over uploads/.partial" in store("uploads")


@pytest.mark.parametrize("flags", [["--weighted-input", "0.01,r"], ["r", "--normalize"]])
def test_a_missing_binary_keeps_its_share(flags):
    os.remove("symdir/b")
    upload("r", 5000, 5000)
    store(*flags)
    report = json.loads(etmprof("report", "all", *SYMDIR, "--json").stdout)
    (missing,) = (row["paths"] for row in report["binaries"] if row["path"] == "/b")
    assert missing / report["paths"] == pytest.approx(0.5, abs=0.02)


def test_bounded_memory_whatever_paths_the_devices_have():
    def peak(folder, has_own_paths):
        Path(folder).mkdir()
        for device in range(1000):
            scenario, trace = Scenario(), SYNC
            scenario.name(1, f"app{device}")
            for n in range(30):
                path = f"/data/app/{'x' * 200}{device * has_own_paths}/lib{n}.so"
                scenario.map(1, AT + n * 4096, path, build_id=struct.pack("Q", n + 1))
                trace += calls(1, 1, AT + n * 4096)
            scenario.chunk(trace)
            scenario.write(f"{folder}/{device}")
        command = [ETMPROF, "merge", folder, "--binary", "lib0", "-j1", "-o", "out"]
        return os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)[2].ru_maxrss

    assert peak("own", True) < peak("same", False) + 4096
