"""Trace as real recorders and programs make it, against plain trace."""

import sys
from pathlib import Path

from decoding import check, title, to_autofdo
from inputs import PERF_DEFAULT, ROOT, Inputs, made
from measure import Command, Scoreboard, race, run
from truth import instructions_of, require

sys.path += [str(ROOT / "tests/support"), str(ROOT / "tests/kernelgen")]

from kernel_run import SIMPLEPERF  # noqa: E402
from perfdata import AUXTRACE, PerfData  # noqa: E402
from run_cache import find_run  # noqa: E402
from scoring import compare, counts_in  # noqa: E402

SMALL_CHUNKS, RETURN_STACK = ["--chunk-bytes", "4096"], ["--return-stack", "8"]
SYSTEM_WIDE = [*PERF_DEFAULT, "--cpus", "16", "--threads", "--interrupt", "5000"]
# One execution, encoded in each way: the name, the flags, the unit of the rate, and its target.
ENCODINGS = [
    ("timestamps", PERF_DEFAULT, "bytes", 0.7),
    ("cycle-counts", ["--cycles"], "bytes", 0.6),
    ("small-chunks", SMALL_CHUNKS, "bytes", 0.65),
    ("return-stack-8", RETURN_STACK, "instructions", 0.5),
    (
        "all-together",
        [*PERF_DEFAULT, "--cycles", *SMALL_CHUNKS, *RETURN_STACK],
        "instructions",
        0.35,
    ),
    ("system-wide", SYSTEM_WIDE, "bytes", 0),
]


def compare_rate(
    inputs: Inputs, recording: Path, plain: Path, unit: str, target: float, board: Scoreboard
) -> None:
    times = race(to_autofdo(inputs, recording), to_autofdo(inputs, plain), rounds=11)
    check(inputs, recording)
    check(inputs, plain)
    rate, plain_rate = (
        (path.stat().st_size if unit == "bytes" else instructions_of(path)) / seconds
        for path, seconds in zip((recording, plain), times)
    )
    detail = f"{times[0] * 1e3:,.0f} ms, {rate / 1e6:,.0f} million {unit} a second: "
    detail += f"{rate / plain_rate:.0%} of the plain trace's {plain_rate / 1e6:,.0f}"
    board.row(
        title(recording), detail, f"{target:.0%}" if target else "", rate >= target * plain_rate
    )


def compressed(inputs: Inputs, plain: Path, board: Scoreboard) -> None:
    recording, frames = inputs.work / "compressed.data", inputs.work / "compressed.zst"
    if not recording.exists():
        data = PerfData.read(plain)
        data.compress_kernel_records()
        data.compress_trace()
        frames.write_bytes(b"".join(buffer.trace for buffer in data.of_type(AUXTRACE)))
        recording.with_suffix(".truth").write_bytes(plain.with_suffix(".truth").read_bytes())
        data.write(recording)
    by_hand: list[Command] = [["zstd", "-dc", frames], *to_autofdo(inputs, plain)]
    times = race(to_autofdo(inputs, recording), by_hand, rounds=11)
    check(inputs, recording)
    board.ratio(f"{title(recording)}, from -z", "zstd -d and a plain decode", times, 1)


def real_programs(inputs: Inputs, plain: Path, board: Scoreboard) -> None:
    """Debian's own builds, at work on a text that does not change: copies of the GPL."""
    folder, text = inputs.work / "debian", inputs.work / "text"
    run([ROOT / "packaging/unpack_debs.sh", "arm64", folder, "gzip", "mawk"])
    if not text.exists():
        text.write_bytes(200 * Path("/usr/share/common-licenses/GPL-3").read_bytes())
    count_words = "{ for (i = 1; i <= NF; ++i) seen[tolower($i)] += length($i) }"
    for program, arguments in ("bin/gzip", ["-c"]), ("usr/bin/mawk", [count_words]):
        name = Path(program).name
        command = ["--", folder / program, *arguments, text]
        flow = made(
            inputs.work / f"{name}.flow",
            lambda to: [inputs.tracegen, "capture", "-o", to, *command],
        )
        compare_rate(inputs, inputs.recording(name, *PERF_DEFAULT, flow), plain, "bytes", 0, board)


def real_kernel(inputs: Inputs, kernels: Path, board: Scoreboard) -> None:
    work, boot = "Linux 6.12 (simulated trace)", find_run(kernels, "6.12", "long")
    if not boot:
        return board.skip(work, "./dev test --full builds it")
    recording, output = boot.folder / SIMPLEPERF, inputs.work / "kernel.txt"
    flags = ["-j1", "--symdir", boot.kernel.symdir, "--format", "autofdo", "-o", output]
    whole, unresolved = race(
        [[inputs.etmprof, "profile", recording, *flags]],
        [[inputs.etmprof, "decode", recording, "-j1", "-o", "/dev/null"]],
    )
    scores = compare(counts_in(output.read_text(), boot), [boot]).values()
    require(
        all(score.right_percent > 99.9 and score.wrong_percent < 0.02 for score in scores), output
    )
    detail = f"{recording.stat().st_size / 1e6:.0f} MB in {whole * 1e3:,.0f} ms, "
    detail += f"of which resolving adds {(whole - unresolved) * 1e3:,.0f} ms"
    board.row(work, detail, "adds under a second", whole - unresolved < 1)


def measure(inputs: Inputs, kernels: Path, board: Scoreboard) -> None:
    flows = inputs.long_flows()[:3]
    plain = inputs.recording("plain", *flows)
    for name, flags, unit, target in ENCODINGS:
        compare_rate(inputs, inputs.recording(name, *flags, *flows), plain, unit, target, board)
    for recording in inputs.work / "small-chunks.data", inputs.work / "all-together.data":
        times = race(to_autofdo(inputs, recording, 2), to_autofdo(inputs, recording), rounds=11)
        check(inputs, recording, 2)
        board.ratio(f"{title(recording)} on two threads", "one thread", times, 1)
    compressed(inputs, plain, board)
    real_programs(inputs, plain, board)
    real_kernel(inputs, kernels, board)
