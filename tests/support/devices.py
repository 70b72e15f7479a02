"""Trees that model a device's sysfs, and stand-ins for its programs.

The trees follow etm_perf_symlink() and etm_perf_add_symlink_sink() in Linux's coresight-etm-perf.c,
and the attribute groups of coresight-etm4x-sysfs.c.
"""

import os
import re
import shutil
from pathlib import Path

ETM = "sys/bus/event_source/devices/cs_etm"
DEVICES = "sys/bus/coresight/devices"
SETTINGS = "proc/sys/kernel"
AS_ROOT = "Uid:\t0\t0\t0\t0\nCapEff:\t000001ffffffffff\nSeccomp:\t0"
AS_USER = "Uid:\t2000\t2000\t2000\t2000\nCapEff:\t0000000000000000\nSeccomp:\t0"
ETMV4 = {"trcidr0": 0x28000EA1, "trcidr1": 0x4100F423, "trcidr2": 0x20001088, "trcidr4": 0x11170004}
ETE = ETMV4 | {"trcidr1": 0x4100FFF0}
FORMATS = {
    "cycacc": "config:12",
    "timestamp": "config:28",
    "sinkid": "config2:0-31",
    "configid": "config2:32-63",
}


class Tree:
    """A machine with four Arm CPUs and no CoreSight, to which the methods add."""

    def __init__(self, root: str = "tree") -> None:
        self.root = Path(root).absolute()
        self.put("sys/devices/system/cpu/online", "0-3").put("proc/self/status", AS_ROOT)
        self.put("sys/bus/event_source/devices/armv8_pmuv3_0/type", "8")
        self.put("proc/cpuinfo", "processor\t: 0\nCPU architecture: 8")
        self.put(f"{SETTINGS}/osrelease", "6.12.0").put(f"{SETTINGS}/kptr_restrict", "0")
        self.put(f"{SETTINGS}/perf_event_paranoid", "2")

    def put(self, path: str, text: str) -> "Tree":
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text + "\n")
        return self

    def drop(self, pattern: str) -> "Tree":
        for path in list(self.root.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        return self

    def components(self, *names: str) -> "Tree":
        for name in names:
            self.put(f"{DEVICES}/{name}/uevent", "")
            if re.search("tmc|trbe|smb", name):
                self.put(f"{ETM}/sinks/{name}", "0x12345678")
        for term, bits in FORMATS.items():
            self.put(f"{ETM}/format/{term}", bits)
        return self.put(f"{ETM}/type", "10")

    def units(self, kind: str, registers: dict[str, int], status: int = 0xCC) -> "Tree":
        for cpu in range(4):
            unit = f"{DEVICES}/{kind}{cpu}"
            for name, value in (registers | {"trcidr8": 0}).items():
                self.put(f"{unit}/trcidr/{name}", hex(value))
            self.put(f"{unit}/mgmt/trcauthstatus", hex(status))
            self.put(f"{unit}/mgmt/trcdevarch", "0x47715a13" if kind == "ete" else "0x0")
            (self.root / ETM / f"cpu{cpu}").symlink_to(f"../../../coresight/devices/{kind}{cpu}")
        return self


def etr_board(status: int = 0xCC) -> Tree:
    return Tree().components("funnel0", "tmc_etf0", "tmc_etr0").units("etm", ETMV4, status)


def trbe_server() -> Tree:
    tree = Tree().components(*(f"trbe{cpu}" for cpu in range(4))).units("ete", ETE)
    tree.put(f"{ETM}/events/autofdo", "configid=0x1")
    return tree.put("sys/bus/event_source/devices/arm_spe_0/type", "9")


def spe_server() -> Tree:
    """As arm_spe_acpi_register_device() and the driver's probe leave it."""
    tree = Tree().put("sys/bus/platform/devices/arm,spe-v1/uevent", "")
    tree.put("sys/bus/platform/drivers/arm_spe_pmu/uevent", "").put("proc/cmdline", "ro kpti=off")
    return tree.put("sys/bus/event_source/devices/arm_spe_0/type", "9")


def program(name: str, script: str) -> None:
    """Puts a script in ./bin, which the caller puts on PATH."""
    path = Path("bin", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(script)
    path.chmod(0o755)


def path_with_programs() -> str:
    return f"{Path('bin').absolute()}:{os.environ['PATH']}"


# It notes its arguments, and replays a recording. With a file named `endless` it waits for SIGINT
# before the second half, since both recorders then empty their buffers: __cmd_record() in perf's
# builtin-record.c, and RecordCommand::DoRecording() in simpleperf's cmd_record.cpp. In snapshot
# mode, perf writes trace only on SIGUSR2 or, with -Se, at the end (record__auxtrace_snapshot_exit).
RECORDER = """#!/usr/bin/python3
import json, os, pathlib, signal, sys
here, words = pathlib.Path({folder!r}), sys.argv[1:]
if words[0] != "record" or words[1] == "-h":
    sys.exit(print({help!r}))
awaited = [signal.SIGINT, signal.SIGUSR2]
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
(here / "arguments.json").write_text(json.dumps(words))
data, target = (here / "replayed").read_bytes(), words[words.index("-o") + 1]
with sys.stdout.buffer if target == "-" else open(target, "wb") as out:
    out.write(data[: len(data) // 2])
    out.flush()
    if (here / "endless").exists():
        (here / "started").touch()
        while (signal.sigtimedwait(awaited, 60) or os._exit(9)).si_signo == signal.SIGUSR2:
            (here / "snapshot").touch()
    if "-S" not in words or (here / "snapshot").exists():
        out.write(data[len(data) // 2 :])
"""
HELP = {
    "perf": "perf version 6.12\n auxtrace: [ on ] # HAVE_AUXTRACE_SUPPORT\n --buildid-mmap\n"
    " --control <fd:ctl-fd[,ack-fd] or fifo:ctl-fifo[,ack-fifo]>",
    "simpleperf": "-z[=<compression_level>]\nonly used in cs-etm event type\n"
    "--etm-flush-interval <interval>",
}


def stand_in(recorder: str, help: str = "") -> None:
    program(recorder, RECORDER.format(folder=str(Path.cwd()), help=help or HELP[recorder]))


def stand_in_adb() -> None:
    program("adb", Path(__file__).with_name("adb_device.py").read_text())
