"""Times whole processes, and prints each figure beside its target."""

import os
import random
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

Command = Sequence[object]


@dataclass
class Cost:
    seconds: float
    megabytes: float  # Peak resident memory.


def run(*commands: Command) -> Cost:
    """Runs commands one after another."""
    cost = Cost(0, 0)
    for command in commands:
        start = time.perf_counter()
        # A child of this process would start with this one's peak memory as its own.
        words = ["/usr/bin/time", "--format=%M", *map(str, command)]
        result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if result.returncode:
            sys.exit(f"{command} failed: {result.stderr.decode()}")
        cost.seconds += time.perf_counter() - start
        cost.megabytes = max(cost.megabytes, int(result.stderr.split()[-1]) * 1024 / 1e6)
    return cost


def first_threads_share(command: Command) -> float:
    """Of the CPU time. With -j2 or more, that thread does all that the workers do not share."""
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        nanoseconds = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0])
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return nanoseconds / 1e9 / float(usage.ru_utime + usage.ru_stime)


def middle_round(rounds: list[list[float]]) -> list[float]:
    """Of rounds that each timed us and a peer back to back, the one with the median ratio. A shared
    machine's speed drifts, so times from different rounds do not compare."""
    return sorted(rounds, key=lambda times: times[-1] / times[0])[len(rounds) // 2]


def shuffled(*routes: Sequence[Command]) -> list[Cost]:
    """Runs them in a random order, so that none always finds what another left in the caches."""
    costs = {i: run(*routes[i]) for i in random.sample(range(len(routes)), len(routes))}
    return [costs[i] for i in range(len(routes))]


def race(*routes: Sequence[Command], rounds: int = 5) -> list[float]:
    return middle_round([[cost.seconds for cost in shuffled(*routes)] for _ in range(rounds)])


class Scoreboard:
    def __init__(self) -> None:
        self.missed = False

    def row(self, work: str, detail: str, target: str = "", met: bool = True) -> None:
        self.missed |= not met
        verdict = f" (target {target}: {'met' if met else 'MISSED'})" if target else ""
        print(f"{work}\n    {detail}{verdict}", flush=True)

    def ratio(self, work: str, peer: str, times: Sequence[float], target: float = 0) -> None:
        ours, theirs = times
        detail = f"{ours * 1e3:,.1f} ms against {theirs * 1e3:,.1f} ms for {peer}"
        goal = f"{target}x" if target else ""
        self.row(work, f"{detail}: {theirs / ours:.2f}x", goal, theirs / ours >= target)

    def growth(
        self,
        work: str,
        smaller: Sequence[Command],
        larger: Sequence[Command],
        factor: int,
        memory_factor: int = 1,
    ) -> None:
        """Time and memory may each grow by their factor, give or take the noise. The smaller
        job is repeated, so that both take as long and see the same drift."""
        rounds = [(run(*list(smaller) * factor), run(*larger)) for _ in range(3)]
        small, large = sorted(rounds, key=lambda costs: costs[1].seconds / costs[0].seconds)[1]
        is_linear = large.seconds < 1.15 * small.seconds
        small.seconds /= factor
        detail = " to ".join(f"{c.seconds:.2f} s and {c.megabytes:.0f} MB" for c in (small, large))
        fits = large.megabytes < 1.15 * memory_factor * small.megabytes
        self.row(work, detail, f"{factor}x time, {memory_factor}x memory", is_linear and fits)

    def skip(self, work: str, why: str) -> None:
        print(f"{work}\n    SKIPPED: {why}", flush=True)
