"""Finding the binaries that ran."""

import os
import shutil
from pathlib import Path

import pytest

from counts import read_truth
from tools import autofdo, etmprof, fails, run, stats

LOOP = ["--binary", "loop"]


def functions(*arguments):
    text = etmprof("profile", *arguments, *LOOP, "--format", "llvm-text", "-o", "-").stdout
    return {line.split(":")[0] for line in text.splitlines() if not line.startswith(" ")}


def place(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


@pytest.mark.parametrize("size", [8, 16, 20])
@pytest.mark.parametrize("dialect", ["simpleperf", "perf"])
def test_by_build_id_under_any_name(trace_loop, size, dialect):
    build_id = "ab" * (size - 1) + "00"
    recording, truth = trace_loop(f"-Wl,--build-id=0x{build_id}", machine=["--dialect", dialect])
    place("loop", "with space/deep/renamed")
    expected = {"/target/loop": read_truth(truth)["/target/loop"]}
    assert autofdo(recording, "--symdir", "with space", *LOOP) == expected
    assert stats(recording, *LOOP)["binaries"][0]["build_id"] == build_id


def test_by_recorded_path_without_a_build_id(trace_loop):
    recording, truth = trace_loop("-Wl,--build-id=none")
    place("symdir/target/loop", "tree/target/loop")
    run("llvm-objcopy-22", "--remove-section=.text", "loop", "broken")
    place("broken", "tree/elsewhere/loop")
    assert (
        autofdo(recording, "--symdir", "tree", *LOOP)["/target/loop"]
        == read_truth(truth)["/target/loop"]
    )


def test_in_an_unpacked_perf_archive(trace_loop):
    recording, _ = trace_loop("-g", "-Wl,--build-id=0x" + "12" * 20)
    place("loop", f"archive/target/loop/{'12' * 20}/elf")
    Path("archive/.build-id/12").mkdir(parents=True)
    Path(f"archive/.build-id/12/{'12' * 19}").symlink_to(f"../../target/loop/{'12' * 20}")
    assert functions(recording, "--symdir", "archive") == {"main", "_Z4Stepi"}


def test_a_stripped_copy_does_not_hide_the_debug_info(trace_loop):
    recording, _ = trace_loop("-g")
    Path("first").mkdir()
    run("llvm-strip-22", "loop", "-o", "first/loop")
    assert "no debug info" in fails("profile", recording, "--symdir", "first", *LOOP)
    assert functions(recording, "--symdir", "first", "--symdir", "symdir") == {"main", "_Z4Stepi"}


@pytest.mark.parametrize("objcopy", ["llvm-objcopy-22", "aarch64-linux-gnu-objcopy"])
def test_code_and_debug_info_in_two_files(trace_loop, objcopy):
    recording, _ = trace_loop("-g")
    Path("split").mkdir()
    run(objcopy, "--only-keep-debug", "loop", "split/a.debug")
    assert "only as debug info" in fails("profile", recording, "--symdir", "split", *LOOP)
    run("llvm-strip-22", "loop", "-o", "split/loop")
    whole, split = (
        etmprof("profile", recording, "--symdir", folder, *LOOP, "--format=llvm-text", "-o-").stdout
        for folder in ("symdir", "split")
    )
    assert split == whole != ""


def test_link_loops_and_fifos_do_not_stop_the_search(trace_loop):
    recording, _ = trace_loop("-g")
    Path("symdir/again").symlink_to(".")
    Path("symdir/dangling").symlink_to("nowhere")
    os.mkfifo("symdir/loop")
    assert functions(recording, "--symdir", "symdir") == {"main", "_Z4Stepi"}


def test_in_a_perf_archive_as_it_is(trace_loop):
    recording, _ = trace_loop("-g", "-Wl,--build-id=0x" + "12" * 20)
    place("loop", f"archive/target/loop/{'12' * 20}/elf")
    run("tar", "cjf", "perf.data.tar.bz2", "-C", "archive", ".")
    assert functions(recording, "--symdir", "perf.data.tar.bz2") == {"main", "_Z4Stepi"}
    assert functions(recording, "--symdir", "loop") == {"main", "_Z4Stepi"}
    assert "--symdir loop.cc cannot be read as" in fails("decode", recording, "--symdir", "loop.cc")


@pytest.mark.parametrize("ending", ["", "/elf"], ids=["old", "new"])
def test_in_perfs_cache(trace_loop, ending):
    recording, _ = trace_loop("-g", "-Wl,--build-id=0x" + "12" * 20)
    place("loop", f"home/.debug/.build-id/12/{'12' * 19}{ending}")
    assert functions(recording) == {"main", "_Z4Stepi"}


def test_in_an_android_symbols_tree(trace_loop):
    recording, _ = trace_loop("-g")
    place("loop", "out/symbols/system/bin/loop")
    run("llvm-strip-22", "loop", "-o", "out/loop")
    assert functions(recording, "--symdir", "out") == {"main", "_Z4Stepi"}


def test_builds_that_have_one_name_in_an_archive(trace_loop):
    truths = []
    for number in (1, 2):
        recording, truth = trace_loop("-static", f"-Wl,--build-id=0x{number}111111111111111")
        recording.rename(f"{number}.data")
        truths.append(read_truth(truth)["/target/loop"].instructions.total())
        run("tar", "-rf", "builds.tar", "loop")
    assert stats("1.data", "2.data", "--symdir", "builds.tar")["instructions"] == sum(truths)


def test_through_a_debuglink_whose_checksum_matches(trace_loop):
    recording, _ = trace_loop("-g", "-Wl,--build-id=none")
    Path("linked/.debug").mkdir(parents=True)
    run("llvm-objcopy-22", "--only-keep-debug", "loop", "linked/.debug/loop.dbg")
    link = "--add-gnu-debuglink=linked/.debug/loop.dbg"
    run("llvm-objcopy-22", "--strip-debug", link, "loop", "linked/loop")
    assert functions(recording, "--symdir", "linked") == {"main", "_Z4Stepi"}
    with open("linked/.debug/loop.dbg", "ab") as file:
        file.write(b"changed")
    assert "no debug info" in fails("profile", recording, "--symdir", "linked", *LOOP)


def test_a_rebuilt_file_is_wrong_code_even_if_its_id_is_allowed(trace_loop):
    recording, _ = trace_loop("-Wl,--build-id=none", "-static")
    recording.rename("no-id.data")
    recording, truth = trace_loop("-Wl,--build-id=0x1111111111111111", "-static")
    recording.rename("id.data")
    expected = read_truth(truth)
    etmprof("decode", "no-id.data", "-o", "paths")
    allow = ["--symdir", "symdir", "--allow-mismatched-build-id"]

    trace_loop("-Wl,--build-id=0x2222222222222222", "-static")
    assert autofdo("id.data", *allow) == expected
    trace_loop("-Wl,--build-id=none", "-static", "-O0")
    for arguments in (["id.data", *allow], ["no-id.data", *allow[:2]], ["paths", *allow[:2]]):
        error = fails("merge", *arguments)
        assert "wrong code for /target/loop" in error and "symdir/target/loop" in error


@pytest.mark.parametrize("compression", ["--gzip", "--zstd"])
def test_in_other_compressed_archives(trace_loop, compression):
    recording, _ = trace_loop("-g")
    run("tar", "c", compression, "-f", "symbols.tar", "loop")
    assert functions(recording, "--symdir", "symbols.tar") == {"main", "_Z4Stepi"}
