"""Traces programs with their true stacks, and asks etmprof for its own."""

import shutil
from pathlib import Path

from stacks import Stacks, TrueStacks, read_folded
from tools import ROOT, TRACEGEN, encode, etmprof, run

SUPPORT = ROOT / "tests/support"
VDSO = ["--vdso", SUPPORT / "vdso.so"]
# The parts of calls.cc whose stacks follow from the trace and the code, in one thread.
PARTS = (
    "recursion tail-calls inlining thunks callbacks exceptions recursive-catch longjmp signals"
).split()


def capture_stacks(*command: object, name: str = "app") -> Path:
    """Leaves what the program printed in NAME.out."""
    result = run(TRACEGEN, "capture", "--stacks", "-o", f"{name}.flow", "--", *command)
    Path(f"{name}.out").write_text(result.stdout)
    return Path(f"{name}.flow")


def capture_calls(*parts: str, compiler: str = "clang", name: str = "app") -> Path:
    """Runs calls.cc as ./app."""
    shutil.copyfile(SUPPORT / f"calls_{compiler}", "app")
    shutil.copyfile(SUPPORT / "libpart.so", "libpart.so")
    Path("app").chmod(0o755)
    return capture_stacks("./app", *parts, name=name)


def record(*arguments: object, name: str = "app") -> tuple[Path, TrueStacks]:
    recording, truth = encode(name, "--stacks", *arguments)
    return recording, TrueStacks(truth.with_suffix(".stacks"))


def folded(truth: TrueStacks, *arguments: object) -> Stacks:
    """etmprof's stacks, with the truth's choice among aliases."""
    result = etmprof("profile", *arguments, "--symdir=symdir", "--format=folded", "-o-")
    return truth.with_same_aliases(read_folded(result.stdout))
