"""Storing counts, and writing a profile from them."""

import json
import re
import subprocess
from pathlib import Path

from inputs import ROOT, Inputs, made
from measure import Command, Scoreboard, race, run
from truth import require, require_every_instruction


def large_binaries(inputs: Inputs, board: Scoreboard) -> None:
    """Ten times the code, all of it with DWARF and all of it run."""

    def recording_of(program: Path) -> Path:
        return inputs.recording(program.name, inputs.flow(program, 1, 30))

    def output(command: str, program: Path, threads: int = 1) -> Path:
        return inputs.work / f"{program.name}-{command}-j{threads}"

    def job(command: str, program: Path, symdir: Path, threads: int = 1) -> list[Command]:
        flags = ["--symdir", symdir, "--binary", program.name, "-j", threads]
        written = output(command, program, threads)
        return [[inputs.etmprof, command, recording_of(program), *flags, "-o", written]]

    small, large = inputs.copies(6), inputs.copies(60)
    on_two = job("profile", large, inputs.symdir, 2)
    times = race(on_two, job("profile", large, inputs.symdir), rounds=3)
    megabytes, dwarf = run(*on_two).megabytes, dwarf_megabytes(large)
    for threads in 1, 2:
        require_every_instruction(
            output("profile", large, threads), recording_of(large), large.name
        )
    one, two = (output("profile", large, threads) for threads in (1, 2))
    require(one.read_bytes() == two.read_bytes(), two)
    board.ratio(
        f"To an LLVM profile with {dwarf:.0f} MB of DWARF, on two threads", "one thread", times, 1.7
    )
    board.row("Its memory", f"{megabytes:.0f} MB", "twice the DWARF", megabytes < 2 * dwarf)
    board.growth(
        f"To an LLVM profile, from {dwarf_megabytes(small):.0f} MB of DWARF to {dwarf:.0f} MB",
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


def real_binary(inputs: Inputs, board: Scoreboard) -> None:
    """Debian's Python with its own DWARF. As is usual, only a small part of it runs."""
    folder = inputs.work / "debian-python"
    packages = "python3.11-dbg python3.11-minimal libpython3.11-minimal libexpat1 zlib1g".split()
    run([ROOT / "packaging/unpack_debs.sh", "arm64", folder, *packages])
    program = folder / "usr/bin/python3.11d"
    loader = ["/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", "--library-path"]
    command = [
        *loader,
        folder / "lib/aarch64-linux-gnu",
        program,
        "-S",
        "-c",
        "sorted(map(str, range(999)))",
    ]
    flow = made(
        inputs.work / "python.flow",
        lambda to: [inputs.tracegen, "capture", "-o", to, "--", *command],
    )
    stored, chosen = inputs.work / "python.blist", ["--symdir", program, "--binary", program.name]
    recording = inputs.recording("python", flow)
    run([inputs.etmprof, "decode", recording, *chosen, "-o", stored])
    profile = [inputs.etmprof, "profile", stored, *chosen, "-j1", "-o"]
    run([*profile, inputs.work / "python.ranges", "--format=profgen"])
    peer = [
        "llvm-profgen-22",
        f"--binary={program}",
        f"--up={inputs.work / 'python.ranges'}",
        "--use-offset=0",
    ]
    times = race(
        [[*profile, inputs.work / "python.afdo"]], [[*peer, "-o", inputs.work / "peer.afdo"]]
    )
    report = subprocess.check_output(
        [inputs.etmprof, "report", stored, *map(str, chosen), "--json"]
    )
    (binary,) = json.loads(report)["binaries"]
    share = binary["covered_bytes"] / binary["code_bytes"]
    work = f"Debian's Python, with {dwarf_megabytes(program):.0f} MB of DWARF"
    work += f", of whose code {share:.0%} ran"
    board.ratio(work, "llvm-profgen", times, 12)


def dwarf_megabytes(program: Path) -> float:
    sections = subprocess.check_output(["llvm-size-22", "-A", program], text=True)
    sizes = re.findall(r"^\.debug_\w+ +(\d+)", sections, re.M)
    return sum(map(int, sizes)) / 1e6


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
    require_every_instruction(work / "ours.afdo", large, "workload")
    board.ratio("Branch list to LLVM profile", "llvm-profgen", times, 12)
    copy = ["llvm-profdata-22", "merge", "--sample", "--extbinary", work / "ours.afdo", "-o"]
    times = race([[*copy, work / "copy.afdo"]], [[*peer, "-o", work / "peer.afdo"]])
    board.ratio("LLVM's own reader and writer, copying that profile", "llvm-profgen", times)
    large_binaries(inputs, board)
    real_binary(inputs, board)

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
