"""What profiles are worth: builds one program several ways, and counts under QEMU what each does
on input that it was not trained on. docs/gain.md gives the method."""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TRAINING, MEASURED, REQUESTS = (11, 12, 13), 21, 200
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
CLANG = "clang++-22 --target=aarch64-linux-gnu -std=c++17 -w -O2 -fuse-ld=lld".split()
PROFILING = ["-g", "-fdebug-info-for-profiling"]
FLOW_SENSITIVE = [*PROFILING, "-mllvm", "-enable-fs-discriminator"]
PROBES = ["-g", "-fpseudo-probe-for-profiling"]
AIM = 0.9


class Footprint(NamedTuple):
    instructions: int
    taken: int
    pages: int


class Builds:
    def __init__(self, bazel_bin: Path, work: Path) -> None:
        self.etmprof = bazel_bin / "cli/etmprof"
        self.tracegen = bazel_bin / "tests/tracegen/tracegen"
        self.work = work
        self.outputs: set[str] = set()

    def run(self, *command: object) -> str:
        words = [str(word) for word in command]
        result = subprocess.run(words, cwd=self.work, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{words} failed: {result.stderr}")
        return result.stdout

    def compile(self, name: str, *flags: object) -> str:
        source = ROOT / "tests/tracegen/workload.cc"
        self.run(*CLANG, "-DRULES=256", "-Wl,--build-id,--emit-relocs", source, *flags, "-o", name)
        return name

    def capture(self, program: str, seed: int) -> str:
        flow = f"{program}-{seed}.flow"
        output = self.run(self.tracegen, "capture", "-o", flow, "--", program, seed, REQUESTS)
        if seed == MEASURED:
            self.outputs.add(output)
        return flow

    def record(self, program: str) -> str:
        flows = [self.capture(program, seed) for seed in TRAINING]
        self.run(self.tracegen, "encode", "-o", program, "--symdir", "symdir", *flows)
        return f"{program}.data"

    def profile(self, program: str, counts: str, format: str = "llvm") -> str:
        chosen = ["--symdir", "symdir", "--binary", f"/{program}$", "--format", format]
        self.run(self.etmprof, "profile", counts, *chosen, "-o", f"{counts}.{format}")
        return f"{counts}.{format}"

    def use(self, name: str, flags: list[str], profile: str) -> str:
        return self.compile(name, *flags, f"-fprofile-sample-use={profile}")

    def rebuild(self, name: str, flags: list[str], base: str) -> str:
        return self.use(name, flags, self.profile(base, self.record(base)))

    def without_targets(self, name: str, base: str) -> str:
        """A simpleperf list has the same trace, but no targets for indirect branches."""
        as_list = ["--output", "branch-list", "-o", "blanked"]
        self.run(self.etmprof, "inject", "-i", f"{base}.data", "--symdir", "symdir", *as_list)
        return self.use(name, PROFILING, self.profile(base, "blanked"))

    def bolt(self, base: str) -> str:
        records = self.profile(base, self.record(base), "bolt")
        self.run("perf2bolt-22", base, "--pa", "-p", records, "-o", "fdata")
        passes = (
            "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold"
        )
        self.run("llvm-bolt-22", base, "-data", "fdata", "-o", f"{base}-bolt", *passes.split())
        return f"{base}-bolt"

    def instrumented(self, runtime: Path) -> str:
        needs = ["-noprofilelib", "-Wl,-u,__llvm_profile_runtime", runtime]
        program = self.compile("counting", "-fprofile-generate", *needs)
        for seed in TRAINING:
            self.run(*QEMU, "-E", f"LLVM_PROFILE_FILE={seed}.profraw", program, seed, REQUESTS)
        self.run("llvm-profdata-22", "merge", *(f"{s}.profraw" for s in TRAINING), "-o", "profdata")
        return self.compile("instrumented", "-fprofile-use=profdata")

    def measure(self, program: str) -> Footprint:
        figures = self.run(self.tracegen, "count", self.capture(program, MEASURED), program)
        if len(self.outputs) > 1:
            sys.exit(f"{program} prints another result than the plain build")
        return Footprint(*map(int, re.findall(r"\d+", figures)))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench gain", description=__doc__)
    for name in ("--bazel-bin", "--work", "--profile-runtime"):
        parser.add_argument(name, type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    builds = Builds(options.bazel_bin, options.work)

    plain = builds.measure(builds.compile("plain", *PROFILING))
    yardstick = builds.measure(builds.instrumented(options.profile_runtime))

    def row(label: str, figures: Footprint) -> float:
        share = (plain.taken - figures.taken) / (plain.taken - yardstick.taken)
        print(f"| {label} | {' | '.join(f'{n:,}' for n in figures)} | {share:.0%} |", flush=True)
        return share

    def show(label: str, program: str) -> float:
        return row(label, builds.measure(program))

    print("Counts under QEMU, not times. The trace is simulated.\n")
    print("| Build | Instructions | Taken branches | Code pages | Share of the yardstick's cut |")
    print("| --- | --- | --- | --- | --- |")
    row("Plain", plain)
    row("Instrumented PGO (the yardstick)", yardstick)
    share = show("Our profile", builds.rebuild("lines", PROFILING, "plain"))
    show("Our profile, indirect targets blanked", builds.without_targets("no-targets", "plain"))
    show("Our profile, then BOLT", builds.bolt("lines"))
    for label, flags in (("flow-sensitive", FLOW_SENSITIVE), ("pseudo-probes", PROBES)):
        first = builds.rebuild(f"{label}-1", flags, builds.compile(label, *flags))
        show(f"Our profile, {label}", first)
        show(f"Our profile, {label}, second round", builds.rebuild(f"{label}-2", flags, first))
    print(
        f"\nOur profile alone: {share:.0%} (aim {AIM:.0%}: {'met' if share >= AIM else 'MISSED'})"
    )
    return int(share < AIM)


if __name__ == "__main__":
    sys.exit(main())
