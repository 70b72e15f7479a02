"""A binary that BOLT or patchelf rewrote gives the profiles of its original."""

import re
import shutil
from pathlib import Path

import pytest

from consumers import PROFILING, RESULT, advice, app_report, follow, llvm_numbers, output_of
from consumers import taken_branches, trace, write
from counts import read_truth
from tools import CLANG, GCC, WORKLOAD, autofdo, capture, encode, etmprof, fails, run

LAYOUT = "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold"


def rewrite(version, *flags, arguments=()):
    """Replaces ./app and its recording, and leaves the original in symdir/before."""
    follow(write("bolt", "--bolt-version", version), version)
    shutil.copy("app", "symdir/before")
    bolt = f"/usr/lib/llvm-{version}/bin/llvm-bolt"
    run(bolt, "symdir/before", "-data=app.fdata", "-o", "app", *flags)
    return encode("app", capture("app", *arguments))


def addresses(format):
    write(format)
    return Path("profile").read_text()


def profgen_counts():
    """Each instruction's count, and each branch's."""
    text = addresses("profgen")
    counts = dict(re.findall(r"(\w+->\w+):(\d+)", text))
    for first, last, count in re.findall(r"(\w+)-(\w+):(\d+)", text):
        for at in range(int(first, 16), int(last, 16) + 4, 4):
            counts[at] = counts.get(at, 0) + int(count)
    return counts


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize(
    "command, layout",
    [
        ([*CLANG, *PROFILING, "-Wl,--emit-relocs"], LAYOUT),
        ([*CLANG, *PROFILING, "-Wl,--emit-relocs", "-no-pie"], LAYOUT + " -lite -icf=1"),
        ([*CLANG, "-O0", "-g", "-Wl,--emit-relocs"], LAYOUT + " -update-debug-sections"),
        ([*GCC, "-O2", "-g", "-Wl,--emit-relocs"], LAYOUT),
        ([*CLANG, *PROFILING], "-reorder-blocks=ext-tsp"),
    ],
    ids=["clang", "lite", "unoptimised", "gcc", "in-place"],
)
def test_the_counts_are_those_of_a_run_of_the_original(version, command, layout):
    expected, counts = llvm_numbers(trace(*command)[0]), profgen_counts()
    recording, truth = rewrite(version, "--enable-bat", *layout.split())
    found = autofdo(recording, "--symdir=symdir")
    assert found["/target/app"] == read_truth(truth)["/target/app"]
    assert profgen_counts() == counts
    assert llvm_numbers(recording) == expected


def test_a_large_program_with_exceptions_and_jump_tables():
    shutil.copy(WORKLOAD, "app")
    expected = llvm_numbers(encode("app", capture("app", 1, 12))[0])
    recording, _ = rewrite(22, "--enable-bat", *LAYOUT.split(), "-split-eh", arguments=(1, 12))
    assert llvm_numbers(recording) == expected and len(expected) > 5000


@pytest.mark.parametrize("version", [19, 22])
def test_the_advised_commands_rewrite_the_original_again(version):
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs")
    plain = taken_branches("app")
    rewrite(version, "--enable-bat")
    messages = write("bolt", "--bolt-version", version)
    assert advice(messages)[1].startswith("llvm-bolt symdir/before ")
    follow(messages, version)
    assert output_of("app.bolt") == RESULT and taken_branches("app.bolt") <= plain - 980


def refusal(format):
    return fails("profile", "app.data", "--symdir=symdir", "--binary=/app$", "--format", format)


def test_without_the_table_it_says_how_to_get_one():
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs", "-fbasic-block-address-map")
    rewrite(22, *LAYOUT.split())
    for format in ("bolt", "llvm", "gcov", "profgen", "propeller"):
        assert "--enable-bat" in refusal(format)


def test_debug_info_that_bolt_updated_does_without_the_table():
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs")
    found = llvm_numbers(rewrite(22, *LAYOUT.split(), "-update-debug-sections")[0])
    assert found["_Z5Checki", "head"] == 1000 and found["_Z5Checki", "6", "_Z4Rarev"] == 10


def test_without_the_original_its_build_id_is_named():
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs,--build-id=0x" + "ab" * 20)
    rewrite(22, "--enable-bat")
    Path("symdir/before").unlink()
    assert "build id " + "ab" * 20 in refusal("llvm")
    assert "llvm-bolt ORIGINAL " in write("bolt")


@pytest.mark.parametrize(
    "flags", ["-tail-duplication=aggressive", "-inline-small-functions=True", "@flags"]
)
def test_code_that_bolt_copied_cannot_be_taken_back(flags):
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs")
    Path("flags").write_text("-inline-small-functions -inline-small-functions-bytes=1000")
    rewrite(22, "--enable-bat", flags)
    assert "inlined or duplicated" in refusal("llvm")


def test_marks_between_code_and_data_name_no_function():
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs")
    rewrite(22, *LAYOUT.split())
    names = {function["name"] for function in app_report()["functions"]}
    assert "Square::Area(int)" in names and "$x" not in names


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("dialect", ["perf", "simpleperf"])
def test_code_that_patchelf_moved_in_the_file(linker, dialect):
    _, truth = trace(*CLANG, *PROFILING, "-no-pie", f"-fuse-ld={linker}", "-Wl,--build-id")
    expected = read_truth(truth)["/target/app"]
    for folder in ("built", "patched"):
        Path(folder).mkdir()
    shutil.copy("app", "built")
    shutil.copy("app.data", "unmoved.data")
    run("patchelf", "--set-rpath", "/opt/vendor/lib", "app")
    shutil.copy("app", "patched")
    recording, truth = encode("moved", "--dialect", dialect, capture("app"))
    assert min(read_truth(truth)["/target/app"].instructions) > min(expected.instructions)

    etmprof("decode", recording, "-o", "paths")
    etmprof("decode", recording, "--symdir=patched", "-o", "ranges")
    for source in (recording, "paths", "ranges", "unmoved.data"):
        for folder in ("built", "patched"):
            assert autofdo(source, "--symdir", folder, "--binary=/app$")["/target/app"] == expected
