"""`doctor`, on trees that model devices."""

import gzip
import json
import os
import shlex
from pathlib import Path

import pytest

from devices import AS_ROOT, AS_USER, DEVICES, ETM, ETMV4, SETTINGS, Tree, etr_board, trbe_server
from devices import path_with_programs, program, spe_server, stand_in, stand_in_adb
from tools import etmprof, run


def diagnose(tree, *flags, status=1):
    return json.loads(
        etmprof("doctor", "--root", tree.root, "--json", *flags, status=status).stdout
    )


def test_a_working_etr_board():
    tree = etr_board()
    before = {path: path.lstat().st_mtime_ns for path in tree.root.rglob("*")}
    text = etmprof("doctor", "--root", tree.root).stdout
    assert (
        "Ready." in text
        and "perf record -e 'cs_etm/@tmc_etr0,timestamp=0/u' -o perf.data -- ./app" in text
    )
    assert "ETMv4.2 on 4 CPUs, timestamps, cycle counts, a return stack" in text
    assert {path: path.lstat().st_mtime_ns for path in tree.root.rglob("*")} == before


def test_a_trbe_server():
    found = diagnose(trbe_server(), "--kernel", "-a", status=0)
    assert found["ready"] and "-e 'cs_etm/timestamp=0/uk' -a" in found["record_command"]
    assert {"ETE 1.1 on 4 CPUs", "strobing", "SPE"} <= set(found["capabilities"])


def test_a_server_with_only_spe_records_with_that():
    found = diagnose(spe_server(), status=0)
    assert found["source"] == "spe" and " -b" not in found["record_command"]
    assert "arm_spe_0/branch_filter=1," in found["record_command"]


def test_every_kind_of_cpu_is_sampled():
    tree = spe_server().put("sys/bus/event_source/devices/arm_spe_1/type", "10")
    command = diagnose(tree, status=0)["record_command"]
    assert "arm_spe_0/branch_filter=1," in command and "arm_spe_1/branch_filter=1," in command


def test_etm_is_preferred_unless_spe_is_asked_for():
    tree = trbe_server()
    sources = [diagnose(tree, *flags, status=0)["source"] for flags in ([], ["--source=spe"])]
    assert sources == ["etm", "spe"]


def idle_spe():
    return spe_server().drop("sys/bus/event_source/devices/arm_spe_0")


SPE_BLOCKED = {
    "modprobe arm_spe_pmu": lambda: idle_spe().drop("sys/bus/platform/drivers/*"),
    "boot with kpti=off": lambda: idle_spe().put("proc/cmdline", "ro"),
    "perf_event_paranoid": lambda: as_user(spe_server()).put(
        f"{SETTINGS}/perf_event_paranoid", "4"
    ),
    "virtual machine is given no SPE": lambda: Tree().put("sys/class/dmi/id/product_name", "KVM"),
}


@pytest.mark.parametrize("advice", SPE_BLOCKED)
def test_what_is_in_the_way_of_spe_is_named(advice):
    result = etmprof("doctor", "--root", SPE_BLOCKED[advice]().root, "--source=spe", status=1)
    assert advice in " ".join(result.stdout.split()) and "record -b" not in result.stdout


def phone():
    return Tree().put(f"{SETTINGS}/osrelease", "5.10.1-android12")


def x86():
    tree = Tree().put("proc/cpuinfo", "vendor_id\t: GenuineIntel")
    return tree.put("sys/bus/event_source/devices/cpu/caps/branches", "32")


def as_user(tree):
    return tree.put("proc/self/status", AS_USER)


BLOCKED = {
    "no CoreSight": (Tree, "kernel", "CONFIG_CORESIGHT"),
    "x86": (x86, "machine", "LBR"),
    "RISC-V": (lambda: Tree().put("proc/cpuinfo", "isa\t: rv64gc"), "machine", "rv64gc"),
    "virtual": (lambda: Tree().put("sys/class/dmi/id/product_name", "KVM"), "machine", "virtual"),
    "virtual, with the driver": (
        lambda: Tree()
        .components()
        .put("sys/class/dmi/id/sys_vendor", "Amazon EC2")
        .put("sys/class/dmi/id/product_name", "c7g.large"),
        "machine",
        "c7g.large",
    ),
    "funnels only": (
        lambda: phone().components("coresight-funnel-in0", "coresight-modem-etm0"),
        "trace units",
        "CONFIG_CORESIGHT_SOURCE_ETM4X",
    ),
    "no links": (lambda: etr_board().drop(f"{ETM}/cpu*"), "registers", "no cpuN links"),
    "hidden": (lambda: etr_board().drop(f"{DEVICES}/*/trcidr"), "registers", "trcidr0 is missing"),
    "some CPUs": (lambda: etr_board().drop(f"{ETM}/cpu[23]"), "every CPU", "CPU 2, 3"),
    "fused off": (lambda: etr_board(status=0x88), "authentication", "nobody"),
    "no sink": (lambda: etr_board().drop(f"{ETM}/sinks/*"), "sink", "has nothing"),
    "no sinkid": (lambda: etr_board().drop(f"{ETM}/format/*"), "sink", "too old"),
    "locked down": (
        lambda: as_user(etr_board()).put(f"{SETTINGS}/perf_event_paranoid", "3"),
        "permission",
        "perf_event_paranoid=2",
    ),
    "container": (
        lambda: etr_board().put("proc/self/status", AS_USER[:-1] + "2").put(".dockerenv", ""),
        "permission",
        "seccomp",
    ),
    "Android's shell": (
        lambda: as_user(etr_board())
        .put("system/build.prop", "")
        .put("sys/fs/selinux/enforce", "1"),
        "permission",
        "adb root",
    ),
}


@pytest.mark.parametrize("case", BLOCKED)
def test_the_first_thing_in_the_way(case):
    make, link, words = BLOCKED[case]
    tree = make()
    found = diagnose(tree)
    blocker = found["blocker"]
    assert not found["ready"] and blocker["link"] == link and words in str(blocker)
    assert blocker["evidence"] and blocker["who"] and blocker["fix"]
    assert blocker["fix"] in etmprof("doctor", "--root", tree.root, status=1).stdout


def test_the_kernels_configuration_is_quoted():
    tree = Tree()
    (tree.root / "proc/config.gz").write_bytes(gzip.compress(b"CONFIG_CORESIGHT=m\n"))
    assert "CONFIG_CORESIGHT (now m)" in diagnose(tree)["blocker"]["fix"]


@pytest.mark.parametrize(
    "path, text",
    [
        (f"{SETTINGS}/kptr_restrict", "2"),
        ("sys/kernel/security/lockdown", "none integrity [confidentiality]"),
    ],
)
def test_hidden_kernel_addresses_block_only_the_kernels_trace(path, text):
    tree = etr_board().put(path, text)
    assert text in str(diagnose(tree, status=0)["checks"])
    assert diagnose(tree, "--kernel")["blocker"]["link"] == "kernel addresses"


def test_a_user_may_trace_only_its_own_programs():
    tree = as_user(etr_board())
    assert "128 KiB" in str(diagnose(tree, status=0))
    assert "paranoid=0" in diagnose(tree, "-a")["blocker"]["fix"]


def test_what_only_simpleperf_refuses():
    tree = etr_board(status=0xCF)
    assert diagnose(tree, "--recorder=simpleperf")["blocker"]["link"] == "authentication"
    tree.put(f"{DEVICES}/etm1/trcidr/trcidr2", "0x8")
    assert "CIDSIZE" in diagnose(tree, "--recorder=simpleperf")["blocker"]["evidence"]
    assert diagnose(tree, status=0)["ready"]


def test_an_old_core():
    tree = etr_board().drop(f"{DEVICES}/*/trcidr").drop(f"{DEVICES}/*/mgmt")
    for cpu in range(4):
        tree.put(f"{DEVICES}/etm{cpu}/mgmt/etmidr", "0x4114f250")
    assert "ETMv3 or PTM on 4 CPUs" in diagnose(tree, status=0)["capabilities"]
    assert diagnose(tree, "--recorder", "simpleperf")["blocker"]["link"] == "registers"


def test_the_recorder_on_a_live_device(monkeypatch):
    monkeypatch.setenv("PATH", path_with_programs())
    stand_in_adb()
    tree = etr_board().put("system/build.prop", "").put(f"{SETTINGS}/arch", "aarch64")
    assert "no simpleperf" in str(diagnose(tree, "--adb", "--recorder", "simpleperf")["blocker"])
    stand_in("perf", "perf version 6.1\n auxtrace: [ OFF ] # HAVE_AUXTRACE_SUPPORT")
    assert "without support" in str(diagnose(tree, "--adb")["blocker"])
    stand_in("simpleperf")
    assert "simpleperf record -e cs-etm:u" in diagnose(tree, "--adb", status=0)["record_command"]
    program("od", "#!/bin/sh\necho 7f 45 4c 46 01")
    assert "32-bit recorder" in str(diagnose(tree, "--adb", status=0))
    program("adb", "#!/bin/sh\nexit 1")
    assert "adb shell true" in etmprof("doctor", "--adb", status=1).stderr


def test_a_folder_that_is_no_tree():
    for root in (".", "absent"):
        assert "no sys/ folder" in etmprof("doctor", "--root", root, status=1).stderr


@pytest.mark.parametrize(
    "sink, terms, status",
    [
        ("ultra_smb0", "timestamp=0", "ok"),
        ("tmc_etf0", "timestamp=0", "note"),
        ("coresight-tmc-etr", "sinkid=0x12345678,timestamp=0", "ok"),
        ("20070000.tmc_etr", "@20070000.tmc_etr,timestamp=0", "ok"),
    ],
)
def test_each_sink_gets_an_event_that_the_real_perf_reads(sink, terms, status):
    tree = Tree().components(sink).units("etm", ETMV4)
    found = diagnose(tree, status=0)
    assert {check["link"]: check["status"] for check in found["checks"]}["sink"] == status
    event = shlex.split(found["record_command"])[3]
    assert event == f"cs_etm/{terms}/u"
    sysfs = os.environ | {"SYSFS_PATH": str(tree.root / "sys")}
    run("/usr/bin/perf", "record", "--dry-run", "-e", event, env=sysfs)
    run("/usr/bin/perf", "record", "--dry-run", "-e", "cs_etm/@a-b/u", env=sysfs, status=129)


def test_simpleperf_needs_a_sink_in_memory():
    tree = etr_board().drop(f"{ETM}/sinks/*etr*")
    assert "tmc_etf0" in diagnose(tree, "--recorder=simpleperf")["blocker"]["evidence"]


@pytest.mark.parametrize(
    "status, limit, paranoid, sizes",
    [
        (AS_ROOT, 65536, 2, None),
        (AS_ROOT.replace("ffffffffff", "ffffffbfff"), 65536, 2, "256K,256K"),
        (AS_ROOT.replace("ffffffffff", "ffffffbfff"), "unlimited", 2, None),
        (AS_USER, 8 << 20, 2, "256K,2048K"),
        (AS_USER, "unlimited", 2, "256K,4096K"),
        (AS_USER, 8 << 20, -1, None),
    ],
    ids=["root", "container", "unlimited", "user", "unlimited user", "allowed"],
)
def test_buffers_fit_what_may_be_locked(status, limit, paranoid, sizes):
    """Four CPUs, each with the kernel's allowance of 516 KiB, share the process's limit."""
    tree = etr_board().put("proc/self/status", status).put(f"{SETTINGS}/perf_event_mlock_kb", "516")
    tree.put("proc/self/limits", f"Max locked memory         {limit}  {limit}  bytes")
    found = diagnose(tree.put(f"{SETTINGS}/perf_event_paranoid", str(paranoid)), status=0)
    words = found["record_command"].split()
    assert (words[words.index("-m") + 1] if "-m" in words else None) == sizes
    assert ("CAP_IPC_LOCK" in str(found)) == (sizes not in (None, "256K,4096K"))


def test_a_phone_without_root_may_trace_an_app():
    tree = as_user(trbe_server()).put("system/build.prop", "")
    tree.put(f"{SETTINGS}/perf_event_paranoid", "3")
    assert "--app" in str(diagnose(tree, status=0)["checks"])
    assert "--app a.b -o" in diagnose(tree, "--app=a.b", status=0)["record_command"]
    assert diagnose(tree, "-a")["blocker"]["link"] == "permission"


def test_a_real_setting_is_read_whole():
    tree, real = etr_board(), Path("/proc/sys/kernel/pid_max")
    tree.drop(f"{SETTINGS}/perf_event_paranoid")
    (tree.root / SETTINGS / "perf_event_paranoid").symlink_to(real)
    assert diagnose(as_user(tree))["blocker"]["evidence"].endswith(real.read_text().strip())


def test_timestamps_need_the_kernels_clock_on_every_cpu():
    """cs_etm__has_virtual_ts() in perf's util/cs-etm.c"""
    tree = trbe_server()

    def check(*flags):
        (found,) = (
            c for c in diagnose(tree, *flags, status=0)["checks"] if c["link"] == "timestamps"
        )
        return found["status"], found["evidence"]

    assert check() == ("note", f"There is no /{ETM}/cpu0/ts_source")
    for cpu in range(4):
        tree.put(f"{DEVICES}/ete{cpu}/ts_source", "1")
    assert check()[0] == "ok" and check("--recorder=simpleperf")[0] == "note"
    tree.put(f"{DEVICES}/ete3/ts_source", "-1")
    assert "cpu3/ts_source is -1" in check()[1]
