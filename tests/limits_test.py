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

import perfdata
from counts import read_truth
from perfdata import AUXTRACE, AUXTRACE_INFO, PerfData
from simpleperf_lists import MAGIC, with_header
from tools import ETMPROF, FLOWS, autofdo, encode, etmprof, fails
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
