"""A binary's identity is settled before any filter, whether the binaries come early or late."""

import shutil
import zipfile
from pathlib import Path

import pytest

from scenario import (
    AT,
    CODE_OFFSET,
    KERNEL_PID,
    NOT_TAKEN,
    SYNC,
    TAKEN,
    Scenario,
    address,
    assemble,
    calls,
    running,
    start,
)
from tools import etmprof, fails, instructions, stats

BUILD_ID = b"\xab" * 20
MINE, OTHER = "/data/app/com.mine/base.apk", "/data/app/com.other/base.apk"
MISFITS = (NOT_TAKEN + TAKEN + address(AT)) * 60


@pytest.fixture(autouse=True)
def binary():
    """Two instructions a call."""
    assemble("a", "nop; ret", f"-Wl,--build-id=0x{BUILD_ID.hex()}")


def pack(apk):
    """Gives the offset of the code in the APK."""
    Path(apk).parent.mkdir(parents=True)
    with zipfile.ZipFile(apk, "w") as archive:
        archive.write("symdir/a", "lib/liba.so")
    return CODE_OFFSET + Path(apk).read_bytes().index(b"\x7fELF")


def early_and_late(scenario, *flags):
    """The instructions by binary, which must be the same from a list made without the binaries."""
    recording = scenario.write()
    etmprof("decode", recording, "-o", "late.blist")
    counts = instructions(recording, *flags)
    assert instructions("late.blist", *flags) == counts
    return counts


@pytest.mark.parametrize("flags", [("--binary", r"liba\.so"), ("--build-id", "abab")])
def test_a_filter_sees_the_library_in_an_apk(flags):
    scenario = Scenario()
    scenario.map(1, AT, MINE, offset=pack("apps/base.apk"))
    scenario.chunk(SYNC + calls(10, 1))
    counts = early_and_late(scenario, "--symdir", "apps", "--strict", *flags)
    assert counts == {MINE + "!/lib/liba.so": 20}


def test_a_filter_sees_the_build_id_of_a_file_that_is_found_by_name():
    scenario = running("a")
    scenario.chunk(SYNC + calls(10, 1))
    assert early_and_late(scenario, "--symdir", "symdir", "--build-id", "abab") == {"/a": 20}


def two_apps(apk, others_trace):
    scenario, offset = Scenario(), pack(apk)
    scenario.map(1, AT, MINE, offset=offset)
    scenario.map(2, AT, OTHER, offset=offset)
    scenario.chunk(SYNC + calls(10, 1) + others_trace)
    return scenario


@pytest.mark.parametrize("trace", [calls(1000, 2), start(AT, 2) + MISFITS], ids=["fits", "misfits"])
def test_another_apps_apk_is_never_counted_as_ours(trace):
    scenario = two_apps("apps/com.mine/base.apk", trace)
    counts = early_and_late(scenario, "--symdir", "apps", "--binary", "liba")
    assert counts == {MINE + "!/lib/liba.so": 20}


def test_an_apk_that_could_be_either_apps_is_reported_and_not_taken():
    recording = two_apps("apps/base.apk", calls(1000, 2)).write()
    messages = etmprof("decode", recording, "--symdir", "apps", "-o", "out.blist").stderr
    assert "apps/base.apk is ambiguous" in messages
    assert instructions("out.blist") == {MINE: 0, OTHER: 0}


def test_two_files_that_match_by_name_equally_well_are_reported():
    assemble("b", "nop; nop; ret")
    for folder, file in ("one", "a"), ("two", "b"):
        Path("builds", folder).mkdir(parents=True)
        shutil.copy(f"symdir/{file}", f"builds/{folder}/a")
    scenario = running("a")
    scenario.chunk(SYNC + calls(10, 1))
    error = fails("profile", scenario.write(), "--symdir", "builds", "--format", "autofdo")
    assert "one/a" in error and "two/a" in error


@pytest.mark.parametrize(
    "path", ["/lib/a.ko", "/x.ko.d/a", "/opt/vmlinux", "/a.apk!/lib/a.so", "/memfd:a (deleted)"]
)
def test_a_build_id_finds_its_file_whatever_the_path(path):
    scenario = Scenario()
    scenario.map(1, AT, path, build_id=BUILD_ID)
    scenario.chunk(SYNC + calls(10, 1))
    assert list(early_and_late(scenario, "--symdir", "symdir").values()) == [20]


@pytest.mark.parametrize("folder", ["com.acme.reader", "com.acme.ko.reader"])
def test_a_path_does_not_earn_the_kernels_allowance_for_misfits(folder):
    scenario = running(f"{folder}/a")
    scenario.chunk(SYNC + calls(40, 1) + start(AT, 1) + MISFITS)
    etmprof("decode", scenario.write(), "-o", "late.blist")
    for source in scenario.write(), "late.blist":
        assert "wrong code" in fails("decode", source, "--symdir", "symdir")


def test_a_module_whose_name_starts_with_bpf_is_a_module():
    scenario, base = running("a"), 0xFFFF800001000000
    scenario.map(KERNEL_PID, base, "[bpfilter]", offset=0, build_id=b"\xcc" * 20)
    scenario.chunk(SYNC + calls(10, 1, base))
    result = stats(scenario.write())
    assert (result["unresolved_paths"], result["lost"]) == (10, {})


def test_one_file_that_is_taken_by_name_for_two_paths_of_two_inputs_is_reported():
    for folder in "system", "vendor":
        scenario = running(f"{folder}/a")
        scenario.chunk(SYNC + calls(10, 1))
        scenario.write(folder)
    result = etmprof("merge", "system", "vendor", "--symdir", "symdir", "-o", "out.blist")
    assert "/system/a and /vendor/a have no build id" in result.stderr
