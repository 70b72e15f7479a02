"""What a profile is worth to Linux: rebuilds the kernel with one, and counts under QEMU what each
build does in the workload that it was trained on."""

import argparse
import dataclasses
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path += [str(TESTS / "support"), str(TESTS / "kernelgen")]

from kernel_build import VARIANTS, Kernel, Variant, build  # noqa: E402
from kernel_run import SIMPLEPERF, Run  # noqa: E402
from qemu_boot import boot  # noqa: E402
from run_cache import MACHINES, make_run  # noqa: E402

VARIANT, RUN, BOOTS = "6.12", "v9", 3


class BootCounts(NamedTuple):
    instructions: int
    taken: int


def with_profile(variant: Variant, profile: Path) -> Variant:
    """The flags of scripts/Makefile.autofdo in Linux 6.13. They give each function its own section.
    6.13's linker script gathers those into the text; 6.12's does so only when it is told of LTO."""
    flags = f"-fprofile-sample-use={profile} -ffunction-sections -fsplit-machine-functions"
    return dataclasses.replace(
        variant,
        flags=f"{variant.flags} {flags}",
        make_variables=("CPPFLAGS_vmlinux.lds=-DCONFIG_LTO_CLANG",),
        inputs=(profile,),
    )


def write_profile(etmprof: Path, run: Run, profile: Path) -> None:
    chosen = ["--symdir", str(run.kernel.symdir), "--binary", r"vmlinux|\.ko"]
    recording = run.folder / SIMPLEPERF
    subprocess.run([etmprof, "profile", recording, *chosen, "-o", profile], check=True)


def measure(kernel: Kernel, tools: Path) -> BootCounts:
    with tempfile.TemporaryDirectory() as folder:
        run = Run(kernel, Path(folder))
        boot(run, MACHINES[RUN], tools)
        return BootCounts(*(sum(row[2] for row in run.tally(f)) for f in ("truth", "branches")))


def median_of(boots: list[BootCounts]) -> BootCounts:
    return BootCounts(*(statistics.median_low(counts) for counts in zip(*boots)))


def print_row(label: str, boots: list[BootCounts], plain: BootCounts) -> None:
    cells = [
        f"{median:,} | {min(counts):,} to {max(counts):,} | {median / base - 1:+.1%}"
        for counts, median, base in zip(zip(*boots), median_of(boots), plain)
    ]
    print(f"| {label} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench gain", description=__doc__)
    for name in ("--bazel-bin", "--work", "--kernels"):
        parser.add_argument(name, type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    cache, work = options.kernels.absolute(), options.work.absolute()
    tools, profile = options.bazel_bin.absolute() / "tests/kernelgen", work / "kernel.afdo"
    work.mkdir(parents=True, exist_ok=True)

    plain = build(VARIANTS[VARIANT], cache)
    write_profile(options.bazel_bin / "cli/etmprof", make_run(plain, RUN, tools), profile)
    optimised = build(with_profile(plain.variant, profile), cache, home=work)
    # Interrupts follow the host's clock. Taking turns shares a change in its load between builds.
    boots = [measure(kernel, tools) for kernel in [plain, optimised] * BOOTS]
    before, after = boots[::2], boots[1::2]

    print(f"Linux {VARIANT} and its modules: the median and the spread of {BOOTS} boots.")
    print("Counts under QEMU, not times. The profile's trace is simulated.\n")
    print("| Build | Instructions | Spread | Change | Taken branches | Spread | Change |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    print_row("Plain", before, median_of(before))
    print_row("Our profile", after, median_of(before))


if __name__ == "__main__":
    main()
