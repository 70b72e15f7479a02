"""Storing counts, and writing a profile from them."""

import subprocess
from pathlib import Path

from inputs import Inputs, made
from measure import Scoreboard, race, run


def measure(inputs: Inputs, simpleperf: Path | None, board: Scoreboard) -> None:
    work, symdir = inputs.work, ["--symdir", inputs.symdir]
    large, stored = inputs.recording("large", *inputs.long_flows()), work / "large.blist"
    profile = [inputs.etmprof, "profile", stored, *symdir, "--binary", "workload", "-j1"]
    run(
        [inputs.etmprof, "decode", large, *symdir, "-o", stored],
        [*profile, "--format", "profgen", "-o", work / "ranges"],
    )
    peer = [
        "llvm-profgen-22",
        f"--binary={inputs.workload()}",
        f"--up={work / 'ranges'}",
        "--use-offset=0",
    ]
    times = race([[*profile, "-o", work / "ours.afdo"]], [[*peer, "-o", work / "peer.afdo"]])
    board.ratio("Branch list to LLVM profile", "llvm-profgen", times, 4)

    size = "Size of the large recording's resolved list"
    if not simpleperf:
        return board.skip(size, "pass --simpleperf PATH")
    inject = [simpleperf, "inject", *symdir, "-i", large, "--output", "branch-list", "-o"]
    listed = made(work / "large.list", lambda to: [*inject, to])
    ours, theirs = stored.stat().st_size, len(subprocess.check_output(["zstd", "-3c", listed]))
    detail = (
        f"{ours:,} bytes against {theirs:,} for simpleperf's after zstd -3: {ours / theirs:.2f}"
    )
    board.row(size, detail, "half", ours <= theirs / 2)
