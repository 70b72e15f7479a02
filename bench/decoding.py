"""Decoding recordings."""

import subprocess
import sys
from pathlib import Path
from statistics import median

from inputs import PERF_DEFAULT, Inputs
from measure import Command, Scoreboard, first_threads_share, middle_round, race
from truth import instructions_of, require_exact


def text_of(inputs: Inputs, recording: Path, threads: int = 1) -> Path:
    return inputs.work / f"{recording.stem}-j{threads}.txt"


def to_autofdo(inputs: Inputs, recording: Path, threads: int = 1) -> list[Command]:
    flags = ["--symdir", recording.parent / "symdir", "-j", threads, "--format", "autofdo"]
    return [
        [inputs.etmprof, "profile", recording, *flags, "-o", text_of(inputs, recording, threads)]
    ]


def check(inputs: Inputs, recording: Path, threads: int = 1) -> None:
    """What the last run of to_autofdo() wrote."""
    require_exact(text_of(inputs, recording, threads), recording)


def title(recording: Path) -> str:
    return f"{recording.name} ({recording.stat().st_size / 1e6:.0f} MB, simulated)"


def juno(inputs: Inputs, snapshot: Path, board: Scoreboard) -> None:
    work = "Juno trace (real hardware), decode time alone"
    if not snapshot.exists():
        return board.skip(work, f"{snapshot} is absent; see --juno")
    command = [inputs.bazel_bin / "bench/snapshot_bench", snapshot]
    runs = [
        [subprocess.check_output([*command, decoder]).split() for decoder in ("fast", "opencsd")]
        for _ in range(11)
    ]
    if len({count for pair in runs for output in pair for count in output[::2]}) != 1:
        sys.exit("the decoders disagree on the Juno trace")
    times = [[median(map(float, output[1::2])) for output in pair] for pair in runs]
    board.ratio(work, "OpenCSD", middle_round(times), 80)


def against_simpleperf(
    inputs: Inputs, recording: Path, simpleperf: Path | None, board: Scoreboard, target: int
) -> None:
    work = f"{title(recording)} to AutoFDO text"
    if not simpleperf:
        return board.skip(work, "pass --simpleperf PATH")
    inject = [simpleperf, "inject", "--symdir", recording.parent / "symdir"]
    stored = inputs.work / "simpleperf.list"
    peer = [
        [*inject, "-i", recording, "--output", "branch-list", "-o", stored],
        [*inject, "-i", stored, "-o", inputs.work / "peer.txt"],
    ]
    times = race(to_autofdo(inputs, recording), peer, rounds=3)
    check(inputs, recording)
    board.ratio(work, "simpleperf's fastest route", times, target)


def against_perf(inputs: Inputs, board: Scoreboard) -> None:
    """perf makes one sample in 100,000 instructions, so nearly all its time goes to decoding."""
    period = 100_000
    recording = inputs.recording("perf-default", *PERF_DEFAULT, inputs.long_flows()[0])
    peer: Command = [
        *("perf", "script", "-i", recording, "--symfs", inputs.symdir),
        *(f"--itrace=i{period}i", "--fields=ip", "--hide-call-graph"),
    ]
    samples = subprocess.check_output(list(map(str, peer)), stderr=subprocess.DEVNULL).split()
    if not 0.95 < len(samples) * period / instructions_of(recording) < 1.05:
        sys.exit(f"perf did not decode all of {recording}")
    times = race(to_autofdo(inputs, recording), [peer], rounds=3)
    check(inputs, recording)
    board.ratio(f"{title(recording)} to AutoFDO text", "Linux perf's decoding", times)


def side_by_side(inputs: Inputs, recording: Path, board: Scoreboard) -> None:
    """Two CPUs that share a core or a cache are not twice as fast as one, whatever the program."""
    flags = ["--symdir", inputs.symdir, "-j1", "-o", "/dev/null"]
    alone: Command = [inputs.etmprof, "decode", recording, *flags]
    times = race([["sh", "-c", '"$@" & "$@" && wait $!', "sh", *alone]], [alone, alone], rounds=11)
    board.ratio(f"Two processes at once on {title(recording)}", "one after the other", times)


def measure(inputs: Inputs, given: Path | None, simpleperf: Path | None, board: Scoreboard) -> None:
    flows = inputs.long_flows()
    large = inputs.recording("large", *flows)
    against_simpleperf(inputs, given or large, simpleperf, board, 35)
    against_simpleperf(inputs, inputs.loops(), simpleperf, board, 25)
    against_perf(inputs, board)

    one_stream = inputs.recording(
        "one-stream", "--raw", "--cpus", 1, "--chunk-bytes", 1 << 30, *flows
    )
    longer = inputs.recording("ten-times", *flows * 10)
    for recording, rounds in ((given or large, 11), (one_stream, 11), (longer, 3)):
        times = race(to_autofdo(inputs, recording, 2), to_autofdo(inputs, recording), rounds=rounds)
        check(inputs, recording)
        check(inputs, recording, 2)
        board.ratio(f"{title(recording)} on two threads", "one thread", times, 1.7)
    side_by_side(inputs, large, board)
    share = first_threads_share(to_autofdo(inputs, longer, 2)[0])
    check(inputs, longer, 2)
    detail = f"{share:.1%} of the CPU time, so no number of threads passes {1 / share:.0f}x"
    board.row(f"The serial share of {title(longer)}", detail, "under 5%", share < 0.05)
    read = [["dd", f"if={large}", "of=/dev/null", "bs=1M"]]
    times = race(read, to_autofdo(inputs, large))
    board.ratio(f"A plain read of {title(large)}", "AutoFDO text", times)
    board.growth(
        f"From {title(large)} to {title(longer)}",
        to_autofdo(inputs, large),
        to_autofdo(inputs, longer),
        10,
    )
    check(inputs, longer)
