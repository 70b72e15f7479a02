"""Simulated SPE samples of a training run, and how true the counts from them are."""

import json
import sys
from pathlib import Path

from gain_builds import Builds, run

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/support"))

import spe  # noqa: E402

SIZES = (1000, 30_000, 300_000)
MOST_ERROR = (1, 0.6, 0.6)  # Against that of reading forward.
# Arm gives no figure for the erratum. This doubles the chance of a branch that is a target.
N1_BIAS = 1.0


def truth_of(recording: Path) -> spe.Run:
    return spe.Run(recording / "run.truth", recording / "symdir")


def sampled(builds: Builds, binary: Path, size: int, bias: float = 0) -> Path:
    """A folder like that of Builds.record(), with samples for its run.data."""
    exact = builds.record(binary)

    def make(folder: Path) -> None:
        truth = truth_of(exact)
        truth.recording(truth.sample(size, bias=bias)).write(folder / "run.data")
        (folder / "symdir").symlink_to(exact / "symdir")

    return builds.step("samples", [exact.name, size, bias, Path(spe.__file__)], make)


def errors(builds: Builds, binary: Path, size: int, bias: float = 0) -> tuple[float, float, float]:
    """Ours and that of reading forward, and the share that the report calls well sampled."""
    truth, folder = truth_of(builds.record(binary)), sampled(builds, binary, size, bias)
    chosen = ["run.data", "--symdir=symdir", "--binary=/app$"]
    text = run(folder, builds.tools.etmprof, "profile", *chosen, "--format=autofdo", "-o-")
    report = json.loads(run(folder, builds.tools.etmprof, "report", *chosen, "--json"))
    counts = truth.read_autofdo(text, "app"), truth.read_forward(
        truth.sample(size, bias=bias), "app"
    )
    return (
        truth.error(counts[0], "app"),
        truth.error(counts[1], "app"),
        report["sampling"]["well_sampled"],
    )
