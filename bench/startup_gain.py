"""What a start-up order is worth: links LLVM's `opt` from Debian's arm64 libraries in several
orders, and counts under QEMU the pages of code that it touches on input that it was not trained on.
"""

import argparse
import filecmp
import re
import subprocess
import sys
from pathlib import Path

from inputs import ROOT

sys.path.append(str(ROOT / "tests/support"))

from stacks import TrueStacks, functions_in  # noqa: E402

AIM = 0.3
CLANG = "clang++-22 --target=aarch64-linux-gnu -O2 -w -fuse-ld=lld".split()
# The libraries have all of opt but this.
MAIN = """struct Callbacks { void* data = nullptr; unsigned long size = 0; };
extern "C" int optMain(int, char**, Callbacks);
int main(int argc, char** argv) { return optMain(argc, argv, {}); }
"""
# When this is called, opt has set itself up and read its options and its input.
END_OF_STARTUP = "_ZN4llvm15runPassPipeline"
# A source for opt's input, the machine that it is for, and opt's options.
TRAINING = [
    ("int Sum(int* a, int n) { return n ? *a + Sum(a + 1, n - 1) : 0; }", "aarch64", "-O2"),
    ("struct S { long a; char b[9]; } s; void Set(S* to) { *to = s; }", "x86_64", "-O1 -S"),
    ("double Max(double a, double b) { return a > b ? a : b; }", "aarch64", "-passes=instcombine"),
]
MEASURED = ("int Length(char* s) { int n = 0; while (s[n]) ++n; return n; }", "aarch64", "-Os -S")


class Opt:
    def __init__(self, bazel_bin: Path, work: Path, sysroots: list[Path]) -> None:
        self.etmprof = bazel_bin / "cli/etmprof"
        self.tracegen = bazel_bin / "tests/tracegen/tracegen"
        self.work, self.sysroots = work, sysroots
        self.outputs: set[bytes] = set()

    def run(self, *command: object, text: str = "") -> str:
        words = [str(word) for word in command]
        result = subprocess.run(words, cwd=self.work, input=text, capture_output=True, text=True)
        if result.returncode:
            sys.exit(f"{words[:8]} failed: {result.stderr}")
        return result.stdout

    def link(self, name: str, *flags: str) -> str:
        patterns = ["llvm-22/lib/libLLVM*.a", "llvm-22/lib/libPolly*.a", "*/libz.a", "*/libzstd.a"]
        libraries = [
            library
            for root in self.sysroots
            for pattern in patterns
            for library in sorted((root / "usr/lib").glob(pattern))
        ]
        flags += ("-Wl,--build-id,--gc-sections,--threads=1",)
        self.run(*CLANG, "-xc++", "-", "-xnone", *libraries, *flags, "-o", name, text=MAIN)
        return name

    def capture(self, program: str, job: tuple[str, str, str]) -> str:
        source, machine, options = job
        compiler = [CLANG[0], f"--target={machine}-linux-gnu", "-O1", "-emit-llvm", "-c", "-xc++"]
        self.run(*compiler, "-Xclang", "-disable-llvm-passes", "-", "-o", "in.bc", text=source)
        command = [program, "in.bc", *options.split(), "-o", "out"]
        self.run(self.tracegen, "capture", "--stacks", "-o", "opt.flow", "--", *command)
        return "opt.flow"

    def record(self, program: str) -> list[Path]:
        for number, job in enumerate(TRAINING):
            flags = ["--stacks", "-o", number, "--symdir", "symdir"]
            self.run(self.tracegen, "encode", *flags, self.capture(program, job))
        return [self.work / f"{number}.data" for number in range(len(TRAINING))]

    def order(self, program: str, recordings: list[Path], format: str) -> str:
        chosen = ["--symdir", "symdir", "--binary", f"/{program}$", "--format", format]
        self.run(self.etmprof, "profile", *recordings, *chosen, "-o", format)
        return f"-Wl,--symbol-ordering-file={format},--no-warn-symbol-ordering"

    def temporal_profile(self, program: str, recordings: list[Path]) -> str:
        """The traces are QEMU's, so they are all that an instrumented build could give lld."""
        symdir = self.work / "symdir"
        truths = [TrueStacks(path.with_suffix(".stacks"), symdir) for path in recordings]
        traces = [[names[0] for names in truth.first_runs(program)] for truth in truths]
        lines = [":ir", ":temporal_prof_traces", str(len(traces)), str(len(traces))]
        for trace in traces:
            lines += ["1", ",".join(trace)]  # Its weight.
        for name in sorted({name for trace in traces for name in trace}):
            lines += ["", name, "0", "1", "1"]  # A hash, and one counter.
        (self.work / "temporal.txt").write_text("\n".join(lines) + "\n")
        self.run("llvm-profdata-22", "merge", "temporal.txt", "-o", "temporal")
        return "-Wl,--bp-startup-sort=function,--irpgo-profile=temporal"

    def pages(self, program: str) -> tuple[int, int]:
        """Up to the end of start-up, and in the whole run."""
        count = [self.tracegen, "count", self.capture(program, MEASURED), program]
        self.outputs.add((self.work / "out").read_bytes())
        if len(self.outputs) > 1:
            sys.exit(f"{program} writes another result than the plain build")
        symbols = functions_in(self.work / program).symbols
        (address,) = (at for at, names in symbols.items() if names[0].startswith(END_OF_STARTUP))
        headers = self.run("llvm-readelf-22", "-l", program)
        ((offset, start),) = re.findall(r"LOAD +(\w+) (\w+) .* R E ", headers)
        until = ["--until", address - int(start, 16) + int(offset, 16)]
        return int(self.run(*count, *until).split()[2]), int(self.run(*count).split()[2])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench gain startup", description=__doc__)
    for name in ("--bazel-bin", "--work"):
        parser.add_argument(name, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("sysroots", type=Path, nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    opt = Opt(options.bazel_bin, options.work, options.sysroots)
    plain = opt.link("plain")
    recordings, before = opt.record(plain), opt.pages(plain)

    def row(label: str, pages: tuple[int, int]) -> float:
        cut = 1 - pages[0] / before[0]
        print(f"| {label} | {pages[0]:,} | {cut:.0%} | {pages[1]:,} |", flush=True)
        return cut

    def show(label: str, flag: str) -> float:
        if filecmp.cmp(opt.work / opt.link("ordered", flag), opt.work / plain, shallow=False):
            sys.exit(f"lld took no notice of {flag}")
        return row(label, opt.pages("ordered"))

    print("4 KiB pages of opt's own code, under QEMU. The trace is simulated.\n")
    print("| Order | Pages in start-up | Fewer | Pages in the whole run |")
    print("| --- | --- | --- | --- |")
    row("None", before)
    show("`--format symbol-order`", opt.order(plain, recordings, "symbol-order"))
    show("lld's `--bp-startup-sort=function`", opt.temporal_profile(plain, recordings))
    cut = show("`--format startup-order`", opt.order(plain, recordings, "startup-order"))
    print(f"\nOur order: {cut:.0%} fewer (aim {AIM:.0%}: {'met' if cut >= AIM else 'MISSED'})")
    return int(cut < AIM)


if __name__ == "__main__":
    sys.exit(main())
