"""Holds what a timed run wrote against what QEMU ran."""

import re
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from inputs import ROOT

sys.path.append(str(ROOT / "tests/support"))

from counts import Counts, read_autofdo, read_truth  # noqa: E402


@lru_cache(4)
def truth_of(*recordings: Path) -> dict[str, Counts]:
    return read_truth(*(recording.with_suffix(".truth") for recording in recordings))


def instructions_of(recording: Path) -> int:
    return sum(counts.instructions.total() for counts in truth_of(recording).values())


def instructions_in(output: Path) -> int:
    return sum(counts.instructions.total() for counts in read_autofdo(output.read_text()).values())


def require(holds: bool, output: Path) -> None:
    if not holds:
        sys.exit(f"{output} is not what ran, so its time means nothing")


def require_exact(output: Path, *recordings: Path) -> None:
    """For AutoFDO text."""
    require(read_autofdo(output.read_text()) == truth_of(*recordings), output)


def require_all_but_exceptions(output: Path, recordings: Sequence[Path]) -> None:
    """simpleperf's lists lack what ran just before an exception."""
    found = read_autofdo(output.read_text())
    for binary, truth in truth_of(*recordings).items():
        counted = found.get(binary, Counts()).instructions
        missing = (truth.instructions - counted).total()
        require(
            counted <= truth.instructions and missing < 1e-2 * truth.instructions.total(), output
        )


def require_every_instruction(output: Path, recording: Path, program: str) -> None:
    """For an LLVM profile, whose totals are in bytes. The PLT has no lines."""
    command = ["llvm-profdata-22", "merge", "--sample", "--text", str(output), "-o", "-"]
    totals = re.findall(r"^\S.*:(\d+):\d+$", subprocess.check_output(command, text=True), re.M)
    ran = 4 * truth_of(recording)[f"/target/{program}"].instructions.total()
    require(0.95 < sum(map(int, totals)) / ran < 1.01, output)
