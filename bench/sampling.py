"""Reading simulated SPE samples, against Linux perf."""

import subprocess
import sys
from pathlib import Path

from decoding import title
from inputs import ROOT, Inputs
from measure import Command, Scoreboard, race
from truth import require

sys.path.append(str(ROOT / "tests/support"))

import spe  # noqa: E402

SAMPLES = 200_000


def sampled(inputs: Inputs, repeats: int) -> Path:
    path = inputs.work / f"spe-{repeats}.data"
    if not path.exists():
        traced = inputs.recording("one-run", inputs.long_flows()[0])
        truth = spe.Run(traced.with_suffix(".truth"), inputs.symdir)
        data = truth.recording(truth.sample(SAMPLES), repeats)
        data.records[1] = spe.header(version=1)  # Debian's perf makes no samples of the second.
        data.write(path)
    return path


def to_autofdo(inputs: Inputs, recording: Path, threads: int = 1) -> list[Command]:
    flags = ["--symdir", inputs.symdir, f"-j{threads}", "--format=autofdo"]
    return [
        [inputs.etmprof, "profile", recording, *flags, "-o", inputs.work / f"spe-j{threads}.txt"]
    ]


def measure(inputs: Inputs, board: Scoreboard) -> None:
    small, large = sampled(inputs, 10), sampled(inputs, 40)
    peer = ["perf", "script", "-i", large, "--symfs", inputs.symdir, "--itrace=i1i", "--fields=ip"]
    lines = subprocess.check_output(list(map(str, peer)), stderr=subprocess.DEVNULL).split()
    require(len(lines) >= 40 * SAMPLES, large)
    times = race(to_autofdo(inputs, large), [peer], rounds=3)
    board.ratio(f"{title(large)} to estimated counts", "perf script", times, 20)
    times = race(to_autofdo(inputs, large, 2), to_autofdo(inputs, large))
    one, two = (inputs.work / f"spe-j{threads}.txt" for threads in (1, 2))
    require(one.read_bytes() == two.read_bytes(), two)
    board.ratio(f"{title(large)} on two threads", "one thread", times)
    board.growth(
        f"From {title(small)} to {title(large)}",
        to_autofdo(inputs, small),
        to_autofdo(inputs, large),
        4,
    )
