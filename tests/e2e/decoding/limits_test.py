"""Input past a limit, and a machine that fails: each ends with a cause, and loses nothing."""

import gzip
import os
import random
import resource
import struct
import subprocess
import tarfile
import zlib
from pathlib import Path

import pytest

import perfdata
from counts import read_truth
from perfdata import AUXTRACE, AUXTRACE_INFO, PerfData, Record
from simpleperf_lists import BUILD_ID, MAGIC, message, with_header
from snapshots import write_snapshot
from tools import ETMPROF, FLOWS, autofdo, encode, etmprof, fails, run
from uploads import report


def within(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


def test_a_small_file_that_inflates_without_end():
    zeros = perfdata.zstd(bytes(64 << 20))
    body = b"ETMBLIST" + struct.pack("<II", 1, 40 * len(zeros)) + zeros * 40
    Path("blist").write_bytes(body + struct.pack("<I", zlib.crc32(body)))
    Path("simpleperf").write_bytes(
        with_header(MAGIC, True) + struct.pack("<I", 40 * len(zeros)) + zeros * 40
    )
    member = tarfile.TarInfo("large")
    member.size = 3 << 30
    Path("tar").write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(64 << 20)) * 8)
    for name in ("blist", "simpleperf", "tar"):
        assert "past the limit" in fails("merge", name)


def test_a_small_recording_that_inflates_without_end(trace_loop):
    data = PerfData.read(trace_loop()[0])
    records = perfdata.zstd(Record(perfdata.EXIT).pack() * (1 << 20))
    data.records += [Record(perfdata.COMPRESSED, records)] * 100
    assert "past the limit" in fails("merge", data.write(Path("records")))

    data = PerfData.read(encode("run", "--chunk-bytes", 65536, FLOWS[0])[0])
    data.compress_kernel_records()
    zeros = perfdata.zstd(bytes(64 << 20))
    for buffer in data.of_type(AUXTRACE):
        buffer.trace = zeros * 2
        buffer.put(0, "Q", len(buffer.trace))
    assert "past the limit" in fails("merge", data.write(Path("trace")))


def test_a_small_list_of_messages_that_are_large_in_memory():
    Path("list").write_bytes(with_header(MAGIC, True, message((2, b"")) * 15_000_000))
    assert "past the limit" in fails("merge", "list")


def test_a_list_that_shrinks_to_nothing_is_not_taken_for_such_a_file():
    # A loop that is taken 400 million times is one path of 50 MB.
    path = message((1, 0x11000), (2, message((1, b"\xff" * 50_000_000), (2, 400_000_000), (3, 7))))
    binary = message((1, b"/app"), (2, BUILD_ID), (3, path))
    Path("theirs").write_bytes(message((1, MAGIC), (2, binary)))
    etmprof("merge", "theirs", "-o", "ours")
    etmprof("merge", "ours", "-o", "again")
    assert Path("ours").read_bytes() == Path("again").read_bytes()
    assert Path("ours").stat().st_size < 1_000_000


def test_a_sparse_file_in_an_archive(trace_loop):
    recording, truth = trace_loop()
    data = PerfData.read(recording)
    data.records[1:1] = [Record(55, bytes(60000))] * 3
    run("cp", "--sparse=always", data.write(Path("zeros")), "holes")
    run("tar", "--sparse", "-cf", "sparse.tar", "holes")
    assert Path("sparse.tar").stat().st_size < Path("holes").stat().st_size
    assert autofdo("sparse.tar", "--symdir", "symdir") == read_truth(truth)


def test_archives_within_archives(trace_loop):
    name = str(trace_loop()[0])
    for depth in range(5):
        etmprof("merge", name, "-o", "list")
        name = str(report(f"{depth}.zip", name))
    assert "limit of 4 archives" in fails("merge", name, "--strict")


def test_a_name_in_an_archive_is_only_a_name(trace_loop):
    recording, truth = trace_loop()
    os.mkfifo("fifo")
    with tarfile.open("odd.tar", "w") as archive:
        archive.add(recording, "../../escaped")
        archive.add("fifo")
    assert autofdo("odd.tar", "--symdir", "symdir") == read_truth(truth)
    assert not Path("../../escaped").exists()


def test_a_recorded_path_that_would_block_is_not_read(trace_loop):
    data = PerfData.read(trace_loop()[0])
    os.mkfifo("0123456789ab")
    for record in data.of_type(perfdata.MMAP2):
        record.body = record.body.replace(b"/target/loop", b"0123456789ab")
    assert "0123456789ab" in etmprof("dump", data.write(Path("odd.data"))).stdout
    Path("folder/kcore_dir").mkdir(parents=True)
    os.mkfifo("folder/data")
    assert "holds nothing" in fails("merge", "folder")


@pytest.mark.parametrize("name", ["cpu.ini", "trace.ini", "my code.bin", "trace.bin"])
def test_a_file_of_a_snapshot_that_would_block_is_not_read(name):
    folder = write_snapshot()
    (folder / name).unlink()
    os.mkfifo(folder / name)
    assert name in fails("merge", folder)


def test_a_profile_does_not_replace_its_own_list(trace_loop):
    etmprof("decode", trace_loop("-g")[0], "--symdir", "symdir", "-o", "list")
    before = Path("list").read_bytes()
    for command in (
        "profile list -o list",
        "profile list -o other --stats list",
        "inject -i list --output branch-list -o list",
    ):
        result = etmprof(*command.split(), "--symdir", "symdir", status=1)
        assert "would be lost" in result.stderr and Path("list").read_bytes() == before


def test_too_many_cpus(trace_loop):
    data = PerfData.read(trace_loop()[0])
    data.of_type(AUXTRACE_INFO)[0].put(16, "I", 5000)
    assert "limit of 4096" in fails("decode", data.write(Path("odd.data")))


def test_damage_in_one_buffer_costs_only_that_buffer():
    recording, _ = encode("run", "--raw", "--chunk-bytes", 16384, FLOWS[0])
    data = PerfData.read(recording)
    middle = len(data.of_type(AUXTRACE)) // 2
    buffer = data.of_type(AUXTRACE)[middle]
    buffer.trace = bytes(len(buffer.trace))
    without = autofdo(data.write(Path("blank.data")), "--symdir", "symdir")
    buffer.trace = random.Random(1).randbytes(len(buffer.trace))
    assert autofdo(data.write(Path("noise.data")), "--symdir", "symdir") == without
    assert "lost unsynced" in etmprof("dump", "noise.data").stdout


def test_a_full_disk_leaves_earlier_output_whole(trace_loop):
    recording, _ = trace_loop()
    for output in ("list", "lists/"):
        etmprof("merge", recording, "--symdir", "symdir", "-o", output)
        before = {path: path.read_bytes() for path in Path().rglob("*list")}
        result = etmprof(
            "merge", recording, "-o", output, status=1, **within(resource.RLIMIT_FSIZE, 1000)
        )
        assert "cannot be written" in result.stderr and not list(Path().rglob(".etmprof*"))
        assert {path: path.read_bytes() for path in Path().rglob("*list")} == before
    assert "No space left" in etmprof("merge", recording, "-o", "/dev/full", status=1).stderr


def test_output_to_a_descriptor_that_others_write_to(trace_loop):
    etmprof("decode", trace_loop()[0], "-o", "list")
    script = '{ echo before; "$0" merge list -o /dev/stdout; echo after; } > both'
    run("sh", "-c", script, ETMPROF)
    assert Path("both").read_bytes() == b"before\n" + Path("list").read_bytes() + b"after\n"


def test_a_closed_pipe_is_a_failure_for_a_profile(trace_loop):
    reading, writing = os.pipe()
    os.close(reading)
    command = [ETMPROF, "merge", trace_loop()[0], "-o", "-"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "its reader closed it" in result.stderr


def test_an_input_that_is_cut_while_it_is_read():
    recording, _ = encode("run", *FLOWS)
    command = [ETMPROF, "dump", recording, "--packets"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)  # It now waits for us, with most of the file still to read.
        os.truncate(recording, 0)
        errors = process.communicate()[1].decode()
    assert process.returncode == 1 and "while it was being read" in errors
