"""The steps of gain.py. Each keeps what it makes in a folder that is named for its inputs, so
nothing is built or run twice."""

import glob
import hashlib
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from gain_programs import PROGRAMS

WORKLOADS = Path(__file__).resolve().parent / "workloads"
QEMU = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", "/usr/aarch64-linux-gnu"]
BOLT_PASSES = "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold"


class Compiler(NamedTuple):
    c: str
    cpp: str
    flags: tuple[str, ...] = ()


class Tools(NamedTuple):
    etmprof: Path
    tracegen: Path
    profile_runtime: Path
    sources: Path
    gcc: Compiler


class Footprint(NamedTuple):
    instructions: int
    taken: int
    pages: int
    cache_misses: int
    tlb_misses: int
    code_bytes: int
    output: str


def run(folder: Path, *command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    with (folder / "log").open("a") as log:
        log.write(f"$ {shlex.join(words)}\n{result.stdout}{result.stderr}")
    if result.returncode:
        sys.exit(f"{shlex.join(words)} failed in {folder}: {result.stderr}")
    return result.stdout


def digest(*inputs: object) -> str:
    """A Path stands for its content."""
    parts = [part.read_bytes() if isinstance(part, Path) else part for part in inputs]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@cache
def version_of(program: str) -> str:
    return subprocess.check_output([program, "--version"], text=True)


class Builds:
    """Of one program. Every binary is called `app`."""

    def __init__(self, name: str, tools: Tools, work: Path) -> None:
        self.program, self.tools, self.work = PROGRAMS[name], tools, work / name
        self.work.mkdir(parents=True, exist_ok=True)
        self.places = {"src": tools.sources / self.program.package, "workloads": WORKLOADS}
        if self.program.prepare:
            quoted = {name: shlex.quote(str(place)) for name, place in self.places.items()}
            script = self.program.prepare.format(**quoted)
            self.places["generated"] = self.step(
                "sources", [script], lambda folder: run(folder, "sh", "-c", script)
            )

    def step(self, kind: str, inputs: Sequence[object], make: Callable[[Path], object]) -> Path:
        folder = self.work / f"{kind}-{digest(*inputs)}"
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            (folder / "done").touch()
        return folder

    def words(self, text: str) -> list[str]:
        return [word.format(**self.places) for word in text.split()]

    def arguments(self, text: str, rounds: int = 0) -> list[str]:
        return [*self.words(text), str(rounds or self.program.counted_rounds)]

    def inputs_of_run(self, binary: Path, text: str) -> list[object]:
        arguments = self.arguments(text)
        return [binary, arguments, *(Path(word) for word in arguments if Path(word).is_file())]

    def compile(self, compiler: Compiler, *flags: str, beside: Sequence[Path] = ()) -> Path:
        """A file that the flags name must have its inputs in its path, as a step's files do."""
        patterns = self.words(self.program.sources)
        sources = [file for pattern in patterns for file in sorted(glob.glob(pattern))]
        driver = compiler.cpp if self.program.is_cpp else compiler.c
        command = [driver, *compiler.flags, "-O2", "-w", *self.words(self.program.flags), *flags]
        command += [*sources, "-lm", "-Wl,--build-id,--emit-relocs", "-o", "app"]

        def make(folder: Path) -> None:
            for file in beside:
                shutil.copy(file, folder)
            run(folder, *command)

        inputs = [version_of(driver), command, *map(Path, sources), *beside]
        return self.step("build", inputs, make) / "app"

    def flags(self, compiler: Compiler, *arguments: object) -> list[str]:
        whole = shlex.join([compiler.c, *compiler.flags])
        command = [self.tools.etmprof, "flags", *arguments, "--compiler", whole]
        return shlex.split(run(self.work, *command))

    def capture(self, folder: Path, binary: Path, text: str) -> str:
        command = [self.tools.tracegen, "capture", "-o", "flow", "--", binary]
        return run(folder, *command, *self.arguments(text))

    def record(self, binary: Path) -> Path:
        """A folder with a simulated recording of the training run, run.data, and its symdir."""

        def make(folder: Path) -> None:
            self.capture(folder, binary, self.program.training)
            run(folder, self.tools.tracegen, "encode", "-o", "run", "--symdir", "symdir", "flow")
            (folder / "flow").unlink()

        return self.step("recording", self.inputs_of_run(binary, self.program.training), make)

    def profile(self, binary: Path, *arguments: str) -> Path:
        return self.profile_of(self.record(binary), *arguments)

    def profile_of(self, recording: Path, *arguments: str) -> Path:
        """It is kept under its content, so a new etmprof that writes the same costs no build."""
        chosen = ["run.data", "--for", "symdir/target/app", *arguments]
        for stale in recording.glob("profile*"):
            stale.unlink()
        run(recording, self.tools.etmprof, "profile", *chosen, "-o", "profile")
        files = sorted(recording.glob("profile*"))
        kept = self.step("profile", files, lambda folder: [shutil.copy(f, folder) for f in files])
        return kept / "profile"

    def train(self, counting: Path) -> Path:
        """Runs an instrumented build, which leaves its counts in the folder that is returned."""

        def make(folder: Path) -> None:
            run(folder, *QEMU, counting, *self.arguments(self.program.training))
            for counts in counting.parent.glob("*.gcda"):
                shutil.move(counts, folder)
            if raw := list(folder.glob("*.profraw")):
                run(folder, "llvm-profdata-22", "merge", *raw, "-o", "profdata")

        return self.step("training", self.inputs_of_run(counting, self.program.training), make)

    def bolt(self, binary: Path) -> Path:
        records = self.profile(binary, "--format", "bolt")

        def make(folder: Path) -> None:
            run(folder, "perf2bolt-22", binary, "--pa", "-p", records, "-o", "fdata")
            run(folder, "llvm-bolt-22", binary, "-data", "fdata", "-o", "app", *BOLT_PASSES.split())

        return self.step("bolt", [binary, records, BOLT_PASSES], make) / "app"

    def measure(self, binary: Path) -> Footprint:
        def make(folder: Path) -> None:
            (folder / "output").write_text(self.capture(folder, binary, self.program.measured))
            (folder / "counts").write_text(
                run(folder, self.tools.tracegen, "count", "--misses", "flow", "app")
            )
            (folder / "flow").unlink()

        folder = self.step("footprint", self.inputs_of_run(binary, self.program.measured), make)
        instructions, taken, pages, cache, tlb = map(int, (folder / "counts").read_text().split())
        sections = [row.split() for row in run(folder, "llvm-size-22", "-A", binary).splitlines()]
        code_bytes = sum(int(row[1]) for row in sections if row and ".text" in row[0])
        return Footprint(
            instructions, taken, pages, cache, tlb, code_bytes, (folder / "output").read_text()
        )
