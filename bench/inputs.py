"""Makes the benchmarks' simulated inputs, once, and keeps them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Iterable

from measure import Command, run

ROOT = Path(__file__).resolve().parent.parent
CLANG = (
    "clang++-22 --target=aarch64-linux-gnu -std=c++17 -O2 -g -fdebug-info-for-profiling -w -fPIE "
    "-pie -fuse-ld=lld -Wl,--build-id=sha1,--emit-relocs"
).split()
WORKLOAD = ["-DRULES=768", ROOT / "tests/tracegen/workload.cc"]
# Linux perf turns timestamps on, and they are over half of the bytes in Arm's Neoverse recordings.
PERF_DEFAULT = ["--dialect", "perf", "--timestamps", "3"]


def made(path: Path, command: Callable[[Path], Command]) -> Path:
    """Runs the command, which writes the path that it is given, unless the file is there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}")
        run(command(draft))
        draft.rename(path)
    return path


def each(make: Callable[[int], Path], numbers: Iterable[int]) -> list[Path]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(make, numbers))


class Inputs:
    def __init__(self, bazel_bin: Path, work: Path) -> None:
        self.bazel_bin, self.work, self.symdir = bazel_bin, work, work / "symdir"
        self.etmprof = bazel_bin / "cli/etmprof"
        self.tracegen = bazel_bin / "tests/tracegen/tracegen"

    def workload(self) -> Path:
        return made(self.work / "workload", lambda to: [*CLANG, *WORKLOAD, "-o", to])

    def copies(self, count: int) -> Path:
        """A large program, which runs that many copies of the workload, each with its own DWARF."""
        compiled = made(self.work / "workload.o", lambda to: [*CLANG, *WORKLOAD, "-c", "-o", to])
        ungroup = ["ld.lld-22", "-r", "--force-group-allocation", compiled, "-o"]
        ungrouped = made(self.work / "ungrouped.o", lambda to: [*ungroup, to])

        def copy(n: int) -> Path:
            rename = [f"--redefine-sym=main=main{n}", "-G", f"main{n}", "-G", "main"]
            return made(
                self.work / f"copies/{n}.o", lambda to: ["llvm-objcopy-22", *rename, ungrouped, to]
            )

        main = self.work / "copies.cc"
        main.write_text(
            "".join(f'extern "C" int main{n}(int, char**);\n' for n in range(count))
            + "int main(int argc, char** argv) {\n"
            + "".join(f"  main{n}(argc, argv);\n" for n in range(count))
            + "}\n"
        )
        parts = [main, *each(copy, range(count))]
        return made(self.work / f"copies{count}", lambda to: [*CLANG, *parts, "-o", to])

    def flow(self, program: Path, *arguments: int) -> Path:
        path = self.work / f"{program.name}-{'-'.join(map(str, arguments))}.flow"
        return made(
            path, lambda to: [self.tracegen, "capture", "-o", to, "--", program, *arguments]
        )

    def long_flows(self) -> list[Path]:
        workload = self.workload()
        return each(lambda seed: self.flow(workload, seed, 700), range(11, 17))

    def recording(self, name: str, *arguments: object) -> Path:
        encode = [self.tracegen, "encode", "-o", self.work / name, "--symdir", self.symdir]
        if not (self.work / f"{name}.truth").exists():
            run([*encode, *arguments])
        return self.work / f"{name}.data"

    def loops(self) -> Path:
        source = ROOT / "bench/loops.cc"
        program = made(self.work / "loops", lambda to: [*CLANG, source, "-o", to])
        return self.recording("loops", *each(lambda seed: self.flow(program, seed, 10), range(4)))

    def devices(self, count: int) -> list[Path]:
        """Short recordings, each of the workload on other input."""
        workload = self.workload()
        flows = each(lambda seed: self.flow(workload, seed, 30), range(100, 100 + count))
        return [self.recording(f"device{n}", "--seed", n, flow) for n, flow in enumerate(flows)]
