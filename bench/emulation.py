"""What `record --qemu` costs, against plain QEMU, on the programs of gain.py."""

import json
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from gain_builds import Builds

QEMU = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]
MOST_TIMES = 4


def usage_of(command: Sequence[object]) -> resource.struct_rusage:
    """With that of its children."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed")
    return resource.struct_rusage(usage)


def cpu_seconds(command: Sequence[object]) -> float:
    usage = usage_of(command)
    return usage.ru_utime + usage.ru_stime


def size_of_run(builds: Builds, binary: Path, rounds: int) -> tuple[int, int]:
    """Its instructions, and the peak in KiB of etmprof or QEMU, whichever is larger."""
    stats = builds.work / "stats.json"
    record = [builds.tools.etmprof, "record", "--qemu", "--stats", stats]
    run = [binary, *builds.arguments(builds.program.measured, rounds)]
    usage = usage_of([*record, "-o", builds.work / "run.blist", "--", *run])
    return json.loads(stats.read_text())["instructions"], usage.ru_maxrss


def times_plain_qemu(builds: Builds, binary: Path) -> float:
    """The median of five pairs."""
    run = [binary, *builds.arguments(builds.program.measured, builds.program.timed_rounds)]
    record = [builds.tools.etmprof, "record", "--qemu", "-o", builds.work / "run.blist", "--"]
    return statistics.median(
        cpu_seconds([*record, *run]) / cpu_seconds([*QEMU, *run]) for _ in range(5)
    )
