"""Prints a program's score on every run and route, as Markdown."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import kernel_run
from kernel_run import Run
from run_cache import RUNS, find_run
from run_layout import VMLINUX
from scoring import Refused, Score, merged_without_binaries, score

RECORDINGS = kernel_run.SIMPLEPERF, kernel_run.PERF, kernel_run.PERF_KCORE
# The boots that stand for a fleet's devices.
FLEETS = {"cpus": ["v9", "a76", "a53"], "all": ["v9", "a76", "a53", "ftrace", "toggle"]}


def runs_among(cache: Path, variant: str, names: list[str]) -> dict[str, Run]:
    return {name: run for name in names if (run := find_run(cache, variant, name))}


def cases(cache: Path) -> Iterator[tuple[str, str, str, list[Run]]]:
    """The variant, the run's name, the input's name, and the boots to merge."""
    for variant, names in RUNS.items():
        runs = runs_among(cache, variant, names)
        for name, run in runs.items():
            for file in *RECORDINGS, *kernel_run.SIMPLEPERF_LISTS:
                yield variant, name, file, [run]
        fleets = (tuple(name for name in fleet if name in runs) for fleet in FLEETS.values())
        for fleet in dict.fromkeys(fleet for fleet in fleets if len(fleet) > 1):
            for file in kernel_run.SIMPLEPERF, kernel_run.PERF:
                yield variant, "+".join(fleet), file, [runs[name] for name in fleet]


def score_case(etmprof: Path, file: str, runs: list[Run]) -> dict[str, Score]:
    inputs = [run.folder / file for run in runs]
    with tempfile.TemporaryDirectory() as folder:
        if len(inputs) > 1:
            inputs = [merged_without_binaries(etmprof, inputs, Path(folder))]
        return score(etmprof, [*inputs, "--symdir", runs[0].kernel.symdir], runs)


def cells(scores: dict[str, Score], lists_modules: bool) -> list[str]:
    kernel = scores.pop(VMLINUX)
    right = min(module.right_percent for module in scores.values())
    wrong = max(module.wrong_percent for module in scores.values())
    row = [f"{kernel.right_percent:.3f}%", f"{kernel.wrong_percent:.4f}%"]
    row += [f"{right:.3f}%", f"{wrong:.4f}%"]
    if lists_modules:
        row += (f"{name} {s.right}/{s.ran} +{s.wrong}" for name, s in scores.items())
    return row


def print_row(*row: str) -> None:
    print("|", " | ".join(row), "|", flush=True)


def print_table(etmprof: Path, cache: Path, pattern: str, lists_modules: bool) -> None:
    print("Shares of the instructions that ran. The kernels are real, and the trace simulated.\n")
    titles = ["Kernel", "Run", "Input", "vmlinux right", "Wrong", "Worst module right", "Wrong"]
    print_row(*titles)
    print_row(*["---"] * len(titles))
    for variant, name, file, runs in cases(cache):
        if re.search(pattern, f"{variant}/{name}/{file}"):
            try:
                row = cells(score_case(etmprof, file, runs), lists_modules)
            except Refused as error:
                row = ["refused", *str(error).splitlines()[-1:]]
            print_row(variant, name, file, *row)
