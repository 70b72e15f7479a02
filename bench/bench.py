"""Measures etmprof against its peers in one run. docs/performance.md gives the method."""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Sequence

ROOT = Path(__file__).resolve().parent.parent
JUNO = Path(
    os.environ.get("ETMPROF_SHARED", ROOT.parent / "shared"), "data/snapshots/bugfix-exact-match"
)
Command = Sequence[object]


@dataclass
class Cost:
    seconds: float
    megabytes: float  # Peak resident memory.


def run(*commands: Command) -> Cost:
    """Runs commands one after another, as whole processes."""
    cost = Cost(0, 0)
    for command in commands:
        start = time.perf_counter()
        with subprocess.Popen(
            [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            assert process.stderr
            errors = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed: {errors.decode()}")
        cost.seconds += time.perf_counter() - start
        cost.megabytes = max(cost.megabytes, usage.ru_maxrss * 1024 / 1e6)
    return cost


def middle_round(rounds: list[list[float]]) -> list[float]:
    """Of rounds that each timed us and a peer back to back, the one with the median ratio. A shared
    machine's speed drifts, so times from different rounds do not compare."""
    return sorted(rounds, key=lambda times: times[-1] / times[0])[len(rounds) // 2]


def race(*routes: Sequence[Command]) -> list[float]:
    return middle_round([[run(*route).seconds for route in routes] for _ in range(5)])


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.work: Path = options.work
        self.tracegen: Path = options.bazel_bin / "tests/tracegen/tracegen"
        self.flows = [self.work / f"run{seed}.flow" for seed in range(11, 17)]
        self.missed = False

    def row(self, work: str, detail: str, figure: str, target: str, met: bool) -> None:
        self.missed |= not met
        print(
            f"{work}\n    {detail}\n    {figure} (target {target}: {'met' if met else 'MISSED'})",
            flush=True,
        )

    def ratio(self, work: str, peer: str, ours: float, theirs: float, target: float) -> None:
        detail = f"{ours * 1000:,.1f} ms against {theirs * 1000:,.1f} ms for {peer}"
        self.row(work, detail, f"{theirs / ours:.1f}x", f"{target}x", theirs / ours >= target)

    def capture(self) -> None:
        if all(flow.exists() for flow in self.flows):
            return
        print("Building and tracing the workload, once. This takes a few minutes.", flush=True)
        flags = (
            "--target=aarch64-linux-gnu -std=c++17 -O2 -g -fdebug-info-for-profiling -DRULES=768 "
            "-w -fPIE -pie -fuse-ld=lld -Wl,--build-id=sha1,--emit-relocs"
        )
        workload, draft = self.work / "workload", self.work / "draft"
        run(["clang++-22", *flags.split(), ROOT / "tests/tracegen/workload.cc", "-o", workload])
        for flow in self.flows:
            run([self.tracegen, "capture", "-o", draft, "--", workload, flow.stem[3:], 700])
            draft.rename(flow)

    def recording(self, name: str, *arguments: object) -> Path:
        path = self.work / f"{name}.data"
        if not path.with_suffix(".truth").exists():
            self.capture()
            run(
                [
                    self.tracegen,
                    "encode",
                    "-o",
                    self.work / name,
                    "--symdir",
                    self.work / "symdir",
                    *arguments,
                ]
            )
        return path

    def to_autofdo(self, recording: Path, symdir: Path) -> list[Command]:
        flags = ["--symdir", symdir, "-j", 1, "--format", "autofdo", "-o", self.work / "ours.txt"]
        return [[self.options.bazel_bin / "cli/etmprof", "profile", recording, *flags]]

    def juno(self) -> None:
        if not self.options.juno.exists():
            print(f"SKIPPED the Juno trace: {self.options.juno} is absent; see --juno")
            return
        command = [self.options.bazel_bin / "bench/snapshot_bench", self.options.juno]
        runs = [
            [
                subprocess.check_output([*command, decoder]).split()
                for decoder in ("fast", "opencsd")
            ]
            for _ in range(11)
        ]
        if len({count for pair in runs for output in pair for count in output[::2]}) != 1:
            sys.exit("the decoders disagree on the Juno trace")
        times = [[median(map(float, output[1::2])) for output in pair] for pair in runs]
        fast, opencsd = middle_round(times)
        self.ratio("Juno trace (real hardware), decode time alone", "OpenCSD", fast, opencsd, 50)

    def large(self) -> None:
        given: Path | None = self.options.recording
        recording = given or self.recording("large", *self.flows)
        symdir = recording.parent / "symdir"
        work = (
            f"{recording.name} ({recording.stat().st_size / 1e6:.0f} MB, simulated) to AutoFDO text"
        )
        if not self.options.simpleperf:
            seconds = race(self.to_autofdo(recording, symdir))[0]
            print(f"{work}\n    {seconds * 1000:,.1f} ms")
            print("    SKIPPED the peer: pass --simpleperf PATH")
            return
        inject = [self.options.simpleperf, "inject", "--symdir", symdir]
        stored = self.work / "simpleperf.list"
        peer = [
            [*inject, "-i", recording, "--output", "branch-list", "-o", stored],
            [*inject, "-i", stored, "-o", self.work / "peer.txt"],
        ]
        ours, theirs = race(self.to_autofdo(recording, symdir), peer)
        self.ratio(work, "simpleperf's fastest route", ours, theirs, 10)

    def memory(self) -> None:
        recordings = [
            self.recording("large", *self.flows),
            self.recording("longer", *self.flows * 4),
        ]
        short, long = (run(*self.to_autofdo(r, self.work / "symdir")).megabytes for r in recordings)
        sizes = [recording.stat().st_size / 1e6 for recording in recordings]
        detail = f"{short:.0f} MB for {sizes[0]:.0f} MB, {long:.0f} MB for {sizes[1]:.0f} MB"
        self.row(
            "Peak memory, mapped files included",
            detail,
            f"{long / short:.2f}x growth",
            "under 256 MB, flat",
            long < 256 and long < 1.1 * short,
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "--simpleperf", type=Path, help="a simpleperf program that runs on this machine"
    )
    parser.add_argument(
        "--juno", type=Path, default=JUNO, help="OpenCSD's bugfix-exact-match snapshot"
    )
    parser.add_argument(
        "--recording", type=Path, help="use this simulated recording, with symdir/ beside it"
    )
    parser.add_argument("--bazel-bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    bench = Bench(parser.parse_args())
    bench.work.mkdir(parents=True, exist_ok=True)
    bench.juno()
    bench.large()
    bench.memory()
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
