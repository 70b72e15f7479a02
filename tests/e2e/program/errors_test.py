"""Each failure has its own message with the next step, and leaves no output."""

import struct
import zlib
from pathlib import Path

import pytest

import perfdata
from perfdata import PerfData
from tools import etmprof, fails, run

BUILD_ID = "-Wl,--build-id=0x0123456789abcdef"


@pytest.mark.parametrize("content", ["", "some text\n" * 100])
def test_not_a_recording(content):
    Path("notes.txt").write_text(content)
    error = fails("decode", "notes.txt")
    assert "notes.txt" in error and "not a recording" in error and "Give a perf.data" in error


def test_no_such_input_or_symdir(trace_loop):
    assert "absent: cannot be read: No such file" in fails("decode", "absent")
    assert "--symdir absent" in fails("decode", trace_loop()[0], "--symdir", "absent")
    Path("empty").mkdir()
    assert "empty: the folder holds nothing" in fails("merge", "empty")


def test_no_trace_event(trace_loop):
    data = PerfData.read(trace_loop()[0])
    data.drop(perfdata.AUXTRACE_INFO, perfdata.AUX, perfdata.AUXTRACE)
    error = fails("decode", data.write(Path("cycles.data")))
    assert "cycles.data" in error and "no trace event" in error and "-e cs_etm" in error


def test_trace_of_another_kind(trace_loop):
    data = PerfData.read(trace_loop()[0])
    data.of_type(perfdata.AUXTRACE_INFO)[0].put(0, "I", 1)
    assert "Intel PT" in fails("decode", data.write(Path("pt.data")))


def test_only_empty_aux_records(trace_loop):
    data = PerfData.read(trace_loop()[0])
    data.drop(perfdata.AUXTRACE)
    assert "missing_data" in fails("decode", data.write(Path("unsaved.data")))
    for aux in data.of_type(perfdata.AUX):
        aux.put(8, "Q", 0)
    error = fails("decode", data.write(Path("silent.data")))
    assert "silent.data" in error and "only empty AUX records" in error and "Check" in error


def test_no_binary_found(trace_loop):
    recording, _ = trace_loop(BUILD_ID)
    Path("wrong folder").mkdir()
    arguments = ["profile", recording, "--symdir", "wrong folder"]
    error = fails(*arguments, "--binary", "loop")
    for part in ["/target/loop", "0123456789abcdef", "not found", "wrong folder", "--symdir"]:
        assert part in error
    assert "no binary is left" in fails(*arguments, "--format", "autofdo")
    assert "/target/libc.so.6 (build id" in etmprof(*arguments, "-o", "x", status=1).stderr


def test_binary_with_another_build_id(trace_loop):
    recording = trace_loop(BUILD_ID)[0].rename("old.data")
    trace_loop("-Wl,--build-id=0xfedcba9876543210")
    error = fails("profile", recording, "--symdir", "symdir", "--binary", "loop")
    for part in ["0123456789abcdef", "symdir/target/loop is another build", "fedcba9876543210"]:
        assert part in error


@pytest.mark.parametrize("flag, advice", [("-g0", "-g "), ("-g1", "-fdebug-info-for-profiling")])
def test_no_debug_info(trace_loop, flag, advice):
    arguments = ["profile", trace_loop(flag)[0], "--symdir", "symdir", "--binary", "loop"]
    error = fails(*arguments)
    assert "/target/loop" in error and "no debug info" in error and advice in error
    etmprof(*arguments, "--format", "autofdo", "-o", "addresses")


@pytest.mark.parametrize("stored", [False, True])
def test_binary_filter_matches_nothing(trace_loop, stored):
    recording, _ = trace_loop()
    etmprof("decode", recording, "-o", "list")
    error = fails("merge", "list" if stored else recording, "--binary", "^firefox")
    assert "^firefox" in error and "/target/loop" in error and "/target/libc.so.6" in error


def test_damaged_and_newer_branch_lists(trace_loop):
    etmprof("decode", trace_loop()[0], "-o", "good")
    good = Path("good").read_bytes()
    for size in (3, 20, len(good) - 1):
        Path("cut").write_bytes(good[:size])
        assert "cut: the branch list is damaged" in fails("merge", "cut")
    newer = good[:8] + struct.pack("<I", 5) + good[12:-4]
    Path("newer").write_bytes(newer + struct.pack("<I", zlib.crc32(newer)))
    assert fails("merge", "newer").endswith(
        "version 5, newer than this etmprof's 4. Upgrade etmprof."
    )


def test_a_bad_input_is_skipped_unless_strict_or_alone(trace_loop):
    recording, _ = trace_loop()
    Path("junk").write_text("junk")
    result = etmprof("merge", "junk", recording, "--symdir", "symdir", "-o", "sum")
    assert "warning: skipped junk" in result.stderr and "skipped 1" in result.stderr
    assert "junk" in fails("merge", "junk", recording, "--symdir", "symdir", "--strict")
    assert "none of the 2 inputs" in fails("merge", "junk", "junk")


def test_strict_allows_no_missing_binary(trace_loop):
    recording, _ = trace_loop("-g")
    etmprof("decode", recording, "--symdir", "symdir", "--strict", "-o", "whole")
    Path("symdir/target/libc.so.6").unlink()
    for command in (["decode"], ["profile", "--format", "autofdo"]):
        result = etmprof(*command, recording, "--symdir", "symdir", "-o", "part")
        assert "warning: /target/libc.so.6" in result.stderr
        assert "--strict" in fails(*command, recording, "--symdir", "symdir", "--strict")


def test_a_failure_leaves_the_earlier_output(trace_loop):
    Path("precious").write_text("earlier")
    etmprof("profile", trace_loop()[0], "-o", "precious", status=1)
    assert Path("precious").read_text() == "earlier"


@pytest.mark.parametrize(
    "output, cause", [("absent/out", "folder does not exist"), ("/dev/full", "No space")]
)
def test_an_output_that_cannot_be_written(trace_loop, output, cause):
    error = etmprof("decode", trace_loop()[0], "-o", output, status=1).stderr.splitlines()[-1]
    assert output in error and cause in error


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "frobnicate",
        "decode in",
        "decode -o out",
        "decode in -o out -j 0",
        "decode in -o out --engine quick",
        "decode in -o out --binary (",
        "profile in -o out --format elf",
    ],
)
def test_wrong_usage_is_status_2(arguments):
    assert "--help" in etmprof(*arguments.split(), status=2).stderr


def test_the_return_stack_cannot_wait_for_a_binary(trace_loop):
    recording, _ = trace_loop("-g", machine=["--return-stack", 8])
    assert "needs_binary" in fails("decode", recording)
    Path("symdir/target/libc.so.6").rename("libc")
    result = etmprof("decode", recording, "--symdir", "symdir", "-o", "list")
    assert "libc.so.6 (build id" in result.stderr and "cannot wait" in result.stderr
    late = etmprof("profile", "list", "--symdir", ".", "--format", "autofdo", "-o", "-")
    assert "cannot wait" in late.stderr and "libc" not in late.stdout


def test_outputs_never_destroy_a_recording_or_each_other(trace_loop):
    recording, _ = trace_loop()
    before = recording.read_bytes()
    assert "would be lost" in etmprof("decode", recording, "-o", recording, status=1).stderr
    assert recording.read_bytes() == before
    assert "both name" in fails("decode", recording, "--stats", "unwanted")
    etmprof("decode", recording, "-o", "absent/list", "--stats", "stats", status=1)
    assert not Path("stats").exists()


def test_damaged_debug_info_is_reported(trace_loop):
    recording, _ = trace_loop("-g")
    Path("empty").write_bytes(bytes(64))
    run("llvm-objcopy-22", "--update-section=.debug_abbrev=empty", "symdir/target/loop")
    assert "damaged" in fails("profile", recording, "--symdir", "symdir", "--binary", "loop")
