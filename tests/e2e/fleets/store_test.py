"""decode, merge and dump, and the ways to name inputs and outputs."""

import re
import shutil
import struct
import subprocess
import zlib
from itertools import accumulate
from pathlib import Path

import pytest

import perfdata
from counts import Counts, read_autofdo, read_truth
from perfdata import PerfData
from tools import FLOWS, ROOT, autofdo, encode, etmprof, merged


@pytest.fixture
def fleet():
    """Three lists in ./lists, the last unresolved, and the truth of their sum."""
    Path("lists").mkdir()
    truths = []
    for number, flow in enumerate(FLOWS):
        recording, truth = encode(f"run{number}", flow)
        symdir = ["--symdir", "symdir"] if number < 2 else []
        etmprof("decode", recording, *symdir, "-o", f"lists/device {number}")
        truths.append(truth)
    return read_truth(*truths)


def test_a_merge_is_the_sum_in_any_order_and_grouping(fleet):
    a, b, c = sorted(Path("lists").iterdir())
    whole = merged(a, b, c)
    assert autofdo("merged", "--symdir", "symdir") == fleet
    assert merged(c, a, b) == whole
    merged(c, b)
    assert merged("merged", a) == whole


def test_any_mix_of_inputs(fleet):
    whole = merged("lists", "--symdir", "symdir")
    assert autofdo("merged") == fleet
    Path("names").write_text("run1.data\n")
    with open("lists/device 2") as stdin:
        assert merged("run0.data", "@names", "-", "--symdir", "symdir", stdin=stdin) == whole


def test_the_file_is_as_its_manual_says(trace_loop):
    """Reads a list with zstd and protoc alone."""
    recording, truth = trace_loop()
    etmprof("decode", recording, "--symdir", "symdir", "--binary", "loop", "-o", "list")
    data = Path("list").read_bytes()
    magic, version, index_size = struct.unpack_from("<8sII", data)
    assert (magic, version) == (b"ETMBLIST", 1)
    assert struct.pack("<I", zlib.crc32(data[:-4])) == data[-4:]

    def message(name, packed):
        plain = subprocess.check_output(["zstd", "-d"], input=packed)
        command = ["protoc", f"--decode=etmprof.proto.{name}", "proto/branch_list.proto"]
        return subprocess.check_output(command, input=plain, cwd=ROOT).decode()

    index, body = message("Index", data[16 : 16 + index_size]), data[16 + index_size : -4]
    assert 'path: "/target/loop"' in index and f"compressed_size: {len(body)}\n" in index
    ranges = message("Section", body).split("}")[0]
    deltas, lengths, counts = (
        map(int, re.findall(rf" {column}: (\d+)", ranges))
        for column in ("first_delta", "length", "count")
    )
    found = Counts()
    for first, length, count in zip(accumulate(deltas), lengths, counts):
        found.add_range(first, first + length, count)
    assert found.instructions == read_truth(truth)["/target/loop"].instructions


def test_a_folder_gets_a_file_for_each_binary_and_build(trace_loop):
    shutil.copy(trace_loop("-Wl,--build-id=0x1111111111111111")[0], "old.data")
    shutil.copy("loop", "symdir/old")
    recording, truth = trace_loop("-Wl,--build-id=0x2222222222222222", "-O0")
    etmprof(
        "profile", "old.data", recording, "--symdir", "symdir", "--format=autofdo", "-o", "a/b/"
    )
    assert {"libc.so.6.txt", "loop-1111111111111111.txt"} < {f.name for f in Path("a/b").iterdir()}
    found = read_autofdo(Path("a/b/loop-2222222222222222.txt").read_text())
    assert found == {"/target/loop": read_truth(truth)["/target/loop"]}


def test_a_recorded_path_stays_text(trace_loop):
    data = PerfData.read(trace_loop()[0])
    plain, odd = b"/target/loop", b"/\x1b[2J\n1-2:3\xff"
    for record in data.of_type(perfdata.MMAP2):
        record.body = record.body.replace(plain, odd)
    data.features[perfdata.BUILD_IDS] = data.features[perfdata.BUILD_IDS].replace(plain, odd)
    arguments = [data.write(Path("odd.data")), "--symdir", "symdir", "--stats", "stats.json"]
    result = etmprof("profile", *arguments, "--format=autofdo", "-o", "out/", errors="replace")
    assert "\x1b" not in result.stderr
    assert b"\n1-2:3" not in Path("out/__2J_1-2_3_.txt").read_bytes()
    assert "\\u001b" in Path("stats.json").read_text()
