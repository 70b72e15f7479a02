"""Compares etmprof's counts with the truth of some runs, instruction by instruction."""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernel_run import Run
from run_layout import Layout

# By binary and offset.
InstructionCounts = dict[str, Counter[int]]


class Refused(Exception):
    """etmprof failed. This has its messages."""


class Score(NamedTuple):
    ran: int
    right: int  # Of those, counted at their address.
    wrong: int  # Counts above the truth. Errors that cancel at one address do not show.

    @property
    def right_percent(self) -> float:
        return 100 * self.right / max(self.ran, 1)

    @property
    def wrong_percent(self) -> float:
        return 100 * self.wrong / max(self.ran, 1)


@cache
def layout_of(run: Run) -> Layout:
    return Layout(run)


def run_etmprof(etmprof: Path, *arguments: object) -> str:
    result = subprocess.run([etmprof, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        raise Refused(result.stderr)
    return result.stdout


def counted(etmprof: Path, arguments: Sequence[object], run: Run) -> InstructionCounts:
    """What one `etmprof profile ARGUMENTS` counts in the binaries of the run's kernel."""
    text = run_etmprof(etmprof, "profile", *arguments, "--format", "autofdo", "-o", "-")
    return counts_in(text, run)


def counts_in(text: str, run: Run) -> InstructionCounts:
    """From AutoFDO text."""
    binaries = {file.build_id.hex(): name for name, file in layout_of(run).files.items()}
    counts: InstructionCounts = defaultdict(Counter)
    parts = re.split(r"^// build_id: 0x(\w*)$", text, flags=re.M)
    for rows, build_id in zip(parts[::2], parts[1::2]):
        instructions = counts[binaries.get(build_id, build_id)]
        for first, last, times in re.findall(r"^(\w+)-(\w+):(\d+)$", rows, re.M):
            count = int(times)
            for offset in range(int(first, 16), int(last, 16) + 4, 4):
                instructions[offset] += count
    return dict(counts)


def compare(counts: InstructionCounts, runs: Sequence[Run]) -> dict[str, Score]:
    truth: InstructionCounts = defaultdict(Counter)
    for run in runs:
        for binary, ran in layout_of(run).truth.items():
            truth[binary].update(ran)
    scores = {}
    for binary in sorted(truth.keys() | counts.keys()):
        got = counts.get(binary, Counter())
        right = (got & truth[binary]).total()
        scores[binary] = Score(truth[binary].total(), right, got.total() - right)
    return scores


def score(etmprof: Path, arguments: Sequence[object], runs: Sequence[Run]) -> dict[str, Score]:
    """`arguments` are inputs and flags for `profile`. `runs` are the boots, of one kernel, that the
    inputs hold."""
    return compare(counted(etmprof, arguments, runs[0]), runs)


def merged_without_binaries(etmprof: Path, recordings: Sequence[Path], folder: Path) -> Path:
    """As a fleet does it: each device decodes alone, and a server merges."""
    lists = [folder / f"{number}.blist" for number in range(len(recordings))]
    for recording, branch_list in zip(recordings, lists):
        run_etmprof(etmprof, "decode", recording, "-o", branch_list)
    run_etmprof(etmprof, "merge", *lists, "-o", folder / "merged.blist")
    return folder / "merged.blist"
