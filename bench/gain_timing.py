"""Times builds of one program against each other, on a machine that may be busy."""

import os
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple, Sequence


class Change(NamedTuple):
    """In time, as a share of the baseline's, with its 95% interval."""

    middle: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.middle:+.1%} ({self.low:+.1%} to {self.high:+.1%})"


def cpu_seconds(program: Path, arguments: Sequence[str]) -> float:
    """User and system time, which other processes disturb less than they do the wall clock."""
    with subprocess.Popen([str(program), *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} failed")
    return float(usage.ru_utime + usage.ru_stime)


def change_of(ratios: list[float]) -> Change:
    """The median, and a bootstrap interval for it."""
    chance = random.Random(0)
    medians = [statistics.median(chance.choices(ratios, k=len(ratios))) for _ in range(2000)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return Change(statistics.median(ratios) - 1, low - 1, high - 1)


def compare(
    baseline: Path, others: Sequence[Path], arguments: Sequence[str], rounds: int
) -> list[Change]:
    """Each round runs every build once, in a shuffled order, and pairs each with the baseline."""
    builds = [baseline, *others]
    if len({subprocess.check_output([str(build), *arguments]) for build in builds}) > 1:
        sys.exit(f"These print different results: {' '.join(map(str, builds))}")
    times = [
        {build: cpu_seconds(build, arguments) for build in random.sample(builds, len(builds))}
        for _ in range(rounds)
    ]
    return [change_of([time[build] / time[baseline] for time in times]) for build in others]
