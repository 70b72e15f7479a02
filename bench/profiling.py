"""Storing counts, and writing a profile from them."""

import re
import subprocess
from pathlib import Path

from inputs import Inputs, made
from measure import Command, Scoreboard, race, run


def large_binaries(inputs: Inputs, board: Scoreboard) -> None:
    """Ten times the code, all of it with DWARF and all of it run."""

    def job(command: str, program: Path, symdir: Path) -> list[Command]:
        recording = inputs.recording(program.name, inputs.flow(program, 1, 30))
        flags = ["--symdir", symdir, "--binary", program.name, "-j1", "-o", inputs.work / "ours"]
        return [[inputs.etmprof, command, recording, *flags]]

    small, large = inputs.copies(6), inputs.copies(60)
    board.growth(
        f"To an LLVM profile, from {dwarf_size(small)} of DWARF to {dwarf_size(large)} (simulated)",
        job("profile", small, inputs.symdir),
        job("profile", large, inputs.symdir),
        factor=10,
        memory_factor=10,
    )
    stripped = made(
        inputs.work / "stripped" / large.name, lambda to: ["llvm-strip-22", "-g", large, "-o", to]
    )
    board.growth(
        "Decoding, from that binary without its DWARF to with it",
        job("decode", large, stripped.parent),
        job("decode", large, inputs.symdir),
        factor=1,
    )


def dwarf_size(program: Path) -> str:
    sections = subprocess.check_output(["llvm-size-22", "-A", program], text=True)
    sizes = re.findall(r"^\.debug_\w+ +(\d+)", sections, re.M)
    return f"{sum(map(int, sizes)) / 1e6:.0f} MB"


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
    large_binaries(inputs, board)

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
