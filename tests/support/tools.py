"""Runs the programs under test. Tests start in Bazel's runfiles, and move to a folder each."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest

from counts import Counts, read_autofdo

ROOT = Path.cwd()
ETMPROF = ROOT / "cli/etmprof"
TRACEGEN = ROOT / "tests/tracegen/tracegen"
WORKLOAD = ROOT / "tests/tracegen/workload"
FLOWS = [ROOT / f"tests/tracegen/run{run}.flow" for run in (1, 2, 3)]
SHARED = Path(os.environ.get("ETMPROF_SHARED", "/nonexistent"))
PUBLIC = Path(os.environ.get("ETMPROF_PUBLIC", "/nonexistent"))

CLANG = ["clang++-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-Wl,--build-id"]
GCC = ["aarch64-linux-gnu-g++"]


def need(*paths: Path) -> Path:
    for path in paths:
        if not path.exists():
            pytest.skip(f"public test data is absent: {path}")
    return paths[0]


def from_conda_forge(variable: str, program: str) -> Path:
    """A program in the folder that ./dev installed and named in the variable."""
    path = Path(os.environ.get(variable) or "/nonexistent", program)
    if not path.exists():
        pytest.skip(f"{path.name} comes from conda-forge, and micromamba could not install it")
    return path


def run(*command: object, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=900, **options
    )
    assert result.returncode == status, f"{command} gave {result.returncode}: {result.stderr}"
    return result


def etmprof(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return run(ETMPROF, *arguments, **options)


def fails(*arguments: object) -> str:
    """Expects status 1 and no output file. Returns the error, which is the last line."""
    error = etmprof(*arguments, "-o", "unwanted", status=1).stderr.splitlines()[-1]
    assert not list(Path().glob("unwanted")) and not list(Path().glob(".etmprof*"))
    assert error.startswith("error: ")
    return error


def autofdo(*arguments: object, **options: Any) -> dict[str, Counts]:
    result = etmprof("profile", *arguments, "--format", "autofdo", "-o", "-", **options)
    return read_autofdo(result.stdout)


def stats(*arguments: object, **options: Any) -> dict[str, Any]:
    etmprof("decode", *arguments, "-o", "/dev/null", "--stats", "stats.json", **options)
    return dict(json.loads(Path("stats.json").read_text()))


def instructions(*arguments: object) -> dict[str, int]:
    """By recorded path."""
    return {binary["path"]: binary["instructions"] for binary in stats(*arguments)["binaries"]}


def merged(*arguments: object, **options: Any) -> bytes:
    etmprof("merge", *arguments, "-o", "merged", "--stats", "stats.json", **options)
    return Path("merged").read_bytes()


def encode(name: str, *arguments: object) -> tuple[Path, Path]:
    """Makes a simulated recording and its truth, and puts its binaries in ./symdir."""
    run(TRACEGEN, "encode", "-o", name, "--symdir", "symdir", *arguments)
    return Path(f"{name}.data"), Path(f"{name}.truth")


def capture(program: str, *arguments: object) -> Path:
    run(TRACEGEN, "capture", "-o", f"{program}.flow", "--", f"./{program}", *arguments)
    return Path(f"{program}.flow")


def taken_in(binary: str, flow: Path) -> int:
    """The branches of that binary that QEMU saw taken."""
    return int(run(TRACEGEN, "count", flow, binary).stdout.split()[1])


def build(name: str, source: str, *command: str) -> Path:
    Path(f"{name}.cc").write_text(source)
    run(*command, f"{name}.cc", "-o", name)
    return Path(name)
