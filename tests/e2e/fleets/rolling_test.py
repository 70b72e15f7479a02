"""A list that is merged into itself is a fleet's database, and nothing in it is ever lost."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from scenario import AT, NOT_TAKEN, SYNC, TAKEN, address, assemble, calls, running, start
from tools import ETMPROF, etmprof, instructions

SYMDIR = ("--symdir", "symdir")
either_store = pytest.mark.parametrize("store", ["all.blist", "by-build/"])


@pytest.fixture(autouse=True)
def binaries():
    assemble("a", "nop; ret", "-Wl,--build-id")
    assemble("b", "nop; nop; ret", "-Wl,--build-id")


def upload(times):
    scenario = running("a", "b")
    scenario.chunk(SYNC + calls(times, 1) + calls(times, 2))
    return scenario.write(f"{times}.data")


def after(times):
    return {"/a": 2 * times, "/b": 3 * times}


def adding(store, source):
    return ["merge", store, source, *SYMDIR, "-o", store]


@either_store
@pytest.mark.parametrize("exists", [True, False])
def test_merges_at_once_lose_nothing(store, exists):
    if exists:
        etmprof("merge", upload(1000), *SYMDIR, "-o", store)
    commands = [[ETMPROF, *adding(store, upload(1 << bit))] for bit in range(8)]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0] * 8
    assert instructions(store) == after(255 + 1000 * exists)
    assert not list(Path().rglob(".etmprof*"))


@either_store
@pytest.mark.parametrize("stats", ["symdir/", "absent/stats.json", "/dev/full"])
def test_status_1_means_that_nothing_changed(store, stats):
    etmprof("merge", upload(1), *SYMDIR, "-o", store)
    etmprof(*adding(store, upload(10)), "--stats", stats, status=1)
    assert instructions(store) == after(1)


def test_a_filter_chooses_among_what_is_added():
    etmprof("merge", upload(1), *SYMDIR, "-o", "all.blist")
    etmprof(*adding("all.blist", upload(10)), "--binary", "^/a")
    assert instructions("all.blist") == {"/a": 22, "/b": 3}
    pruned = etmprof("merge", "all.blist", "--binary", "^/a", "-o", "all.blist")
    assert "are removed from it" in pruned.stderr
    assert instructions("all.blist") == {"/a": 22}


def test_the_list_keeps_its_mode_and_a_link_is_written_through():
    etmprof("merge", upload(1), *SYMDIR, "-o", "real.blist")
    Path("real.blist").chmod(0o640)
    Path("all.blist").symlink_to("real.blist")
    etmprof(*adding("all.blist", upload(10)))
    assert Path("all.blist").is_symlink() and Path("real.blist").stat().st_mode & 0o777 == 0o640
    assert instructions("real.blist") == after(11)


@either_store
def test_a_slip_in_the_lists_name_is_refused_but_a_lost_upload_is_skipped(store):
    etmprof("merge", upload(1), *SYMDIR, "-o", store)
    refused = etmprof("merge", store[1:], upload(10), *SYMDIR, "-o", store, status=1)
    assert f"{store[1:]} does not exist" in refused.stderr
    assert "skipped gone.data" in etmprof(*adding(store, upload(10)), "gone.data").stderr
    assert instructions(store) == after(11)


@pytest.mark.parametrize("flag", ["-o", "--stats"])
@pytest.mark.parametrize(
    "victim, arguments",
    [
        ("symdir/a", "1.data --symdir symdir"),
        ("names", "@names"),
        ("folders", "1.data --symdir @folders"),
        ("seen", "1.data --skip-digests seen"),
        ("1.data", "-"),
        ("link", "1.data"),
        ("trace", "trace --elf symdir/a"),
    ],
)
def test_no_output_replaces_what_is_read(flag, victim, arguments):
    os.link(upload(1), "link")
    for name, text in {"names": "1.data", "folders": "symdir", "seen": "0" * 32}.items():
        Path(name).write_text(text)
    Path("trace").write_bytes(SYNC + calls(9, 0, 0x11000))
    before = Path(victim).read_bytes()
    outputs = [flag, victim] + ["-o", "out.blist"] * (flag != "-o")
    with open("1.data") as stdin:
        result = etmprof("merge", *arguments.split(), *outputs, stdin=stdin, status=1)
    assert "would be lost" in result.stderr and Path(victim).read_bytes() == before


@pytest.mark.parametrize("call", ["/^rename", "/^link", "/^unlink", "fdatasync"])
def test_a_folder_is_a_whole_set_after_a_kill_at_any_step(call):
    etmprof("merge", upload(1), *SYMDIR, "-o", "first/")
    for step in range(1, 100):
        shutil.rmtree("by-build", ignore_errors=True)
        shutil.copytree("first", "by-build")
        killer = ["strace", "-f", "-o/dev/null", f"--inject={call}:signal=KILL:when={step}"]
        command = [*killer, ETMPROF, *adding("by-build/", upload(10))]
        status = subprocess.run(command, stderr=subprocess.DEVNULL).returncode
        assert instructions("by-build/") in (after(1), after(11))
        if status == 0:
            break
    assert step > 1 and instructions("by-build/") == after(11)


def test_a_filter_erases_nothing_on_a_day_without_uploads():
    Path("fleet").mkdir()
    etmprof("merge", upload(1), *SYMDIR, "-o", "fleet/all.blist")
    etmprof("merge", "fleet", "--binary", "^/a", "-o", "fleet/all.blist")
    assert instructions("fleet/all.blist") == after(1)


def test_a_filter_that_matches_no_upload_is_reported():
    etmprof("merge", upload(1), *SYMDIR, "-o", "all.blist")
    result = etmprof(*adding("all.blist", upload(10)), "--binary", "typo")
    assert "warning: nothing was added: --binary 'typo'" in result.stderr


def test_merges_at_once_into_a_new_list_in_an_input_folder():
    Path("fleet").mkdir()
    flags = [*SYMDIR, "-o", "fleet/all.blist"]
    commands = [[ETMPROF, "merge", "fleet", upload(1 << bit), *flags] for bit in range(8)]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0] * 8
    assert instructions("fleet/all.blist") == after(255)


@pytest.mark.parametrize("command", ["dump", "report"])
def test_a_full_standard_output_leaves_no_stats(command):
    with open("/dev/full", "w") as full:
        words = [ETMPROF, command, upload(1), *SYMDIR, "--stats", "new.json"]
        assert subprocess.run(words, stdout=full).returncode == 1
    assert not Path("new.json").exists()


def test_one_output_does_not_replace_another():
    flags = ["--format", "autofdo", "-o", "symdir/", "--stats", "symdir/b.txt"]
    assert "written twice" in etmprof("profile", upload(1), *SYMDIR, *flags, status=1).stderr


@pytest.mark.parametrize("threads", [1, 3])
def test_paths_that_many_lists_share_add_up_and_a_wrong_list_adds_none(threads):
    for times in range(1, 9):
        scenario = running("a", "b")
        misfits = (NOT_TAKEN + TAKEN + address(AT)) * (50 if times == 6 else 0)
        scenario.chunk(
            SYNC + calls(times, 1) + calls(times, 2) + start(AT, 1 + threads // 2) + misfits
        )
        etmprof("decode", scenario.write(), "-o", f"list{times}")
    assert instructions(*sorted(Path().glob("list?")), *SYMDIR, "-j", threads) == after(36 - 6)
