"""Gives tests the runs that `kernelgen.py make` left in $ETMPROF_KERNELS."""

import os
from functools import cache
from pathlib import Path

import pytest
from kernel_run import Run
from run_cache import find_run

KERNELS = Path(os.environ.get("ETMPROF_KERNELS") or "/nonexistent").absolute()


@cache
def cached_run(kernel: str, name: str) -> Run:
    run = find_run(KERNELS, kernel, name)
    if run is None:
        pytest.skip(f"Linux {kernel} has no run {name} in $ETMPROF_KERNELS: use ./dev test --full")
    assert run
    return run
