"""What profiles are worth: builds real programs in several ways, and counts under QEMU what each
does on input that it was not trained on. docs/performance.md gives the method."""

import argparse
import platform
import sys
from pathlib import Path

import emulation
import gain_samples
from gain_aims import Comparison, cells_of
from gain_builds import Builds, Compiler, Tools, version_of
from gain_programs import PROGRAMS, USUAL_PROGRAMS
from gain_timing import compare
from gain_variants import CLANG, HOST_CLANG, VARIANTS, instrumented, ours_for_host, plain


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(about: str, *titles: str) -> None:
    print(f"\n{about}\n")
    print_row(*titles)
    print_row(*["---"] * len(titles))


def count(programs: dict[str, Builds], name: str) -> bool:
    """Prints a variant's rows, and says whether it meets its aims."""
    variant = VARIANTS[name]
    comparisons = {}
    for program, builds in programs.items():
        each = comparisons[program] = Comparison(
            *(
                builds.measure(VARIANTS[kind].build(builds))
                for kind in (variant.baseline, variant.yardstick, name)
            )
        )
        if each.own.output != each.plain.output:
            sys.exit(f"{program}: the {name} build prints another result than the plain one")
        print_row(variant.label, program, *cells_of([each]))
    print_row(variant.label, "All", *cells_of(list(comparisons.values())))
    misses = list(variant.aims.missed_by(comparisons)) if variant.aims else []
    for miss in misses:
        print(f"MISSED by {variant.label}: {miss}", file=sys.stderr)
    return not misses


def estimate(program: str, builds: Builds) -> bool:
    """Prints the errors of SPE's estimates, and says whether they meet their aims."""
    binary = builds.compile(CLANG, *builds.flags(CLANG))
    rows = [gain_samples.errors(builds, binary, size) for size in gain_samples.SIZES]
    rows.append(gain_samples.errors(builds, binary, gain_samples.SIZES[-1], gain_samples.N1_BIAS))
    print_row(program, *(f"{ours:.1%}, {forward:.1%}, {well:.0%}" for ours, forward, well in rows))
    return all(row[0] <= most * row[1] for row, most in zip(rows, gain_samples.MOST_ERROR))


def time(program: str, builds: Builds, rounds: int) -> None:
    arguments = builds.arguments(builds.program.measured, builds.program.timed_rounds)
    others = [instrumented(builds, HOST_CLANG), ours_for_host(builds)]
    print_row(program, *compare(plain(builds, HOST_CLANG), others, arguments, rounds))


def find_gcc(prefix: Path) -> Compiler:
    """conda-forge's if it is installed, which is newer than Debian's."""
    stem = prefix / "bin/aarch64-conda-linux-gnu"
    if not Path(f"{stem}-gcc").exists():
        return Compiler("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++")
    return Compiler(
        f"{stem}-gcc", f"{stem}-g++", (f"-Wl,-rpath,{prefix}/aarch64-conda-linux-gnu/lib",)
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench gain program", description=__doc__)
    for name in ("--bazel-bin", "--work", "--profile-runtime", "--sources", "--gcc"):
        parser.add_argument(name, type=Path, required=True, help=argparse.SUPPRESS)
    defaults = [name for name, variant in VARIANTS.items() if variant.is_default]
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=USUAL_PROGRAMS)
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=defaults)
    parser.add_argument("--rounds", type=int, default=40, help="of timing; 0 for none")
    parser.add_argument("--emulation", action="store_true", help="also time record --qemu")
    parser.add_argument("--estimates", action="store_true", help="also score counts from SPE")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    tools = Tools(
        options.bazel_bin.resolve() / "cli/etmprof",
        options.bazel_bin.resolve() / "tests/tracegen/tracegen",
        options.profile_runtime,
        options.sources,
        find_gcc(options.gcc),
    )
    programs = {name: Builds(name, tools, options.work.resolve()) for name in options.programs}
    verdicts = []
    if options.variants:
        print_header(
            "Counts under QEMU, from simulated trace. A share is of instrumented PGO's cut, and\n"
            "misses and code are against its own. All is the geometric mean.\n"
            f"GCC is {version_of(tools.gcc.c).splitlines()[0]}.",
            *("Build", "Program", "Instructions", "Share", "Taken branches", "Share"),
            *("Cache misses", "TLB misses", "Code"),
        )
        verdicts = [count(programs, name) for name in options.variants]
    if options.estimates:
        print_header(
            "From simulated SPE: our error, that of reading forward, and the share well sampled.",
            *("Program", *(f"{size:,}" for size in gain_samples.SIZES), "With bias"),
        )
        verdicts += [estimate(name, builds) for name, builds in programs.items()]
    if options.emulation:
        print_header("CPU time of record --qemu, against plain QEMU.", "Program", "Times")
        for name, builds in programs.items():
            times = emulation.times_plain_qemu(builds, plain(builds))
            verdicts.append(times <= emulation.MOST_TIMES)
            print_row(name, f"{times:.1f}" + " MISSED" * (not verdicts[-1]))
    if options.emulation and (lua := programs.get("lua")):
        print_header("Peak memory of record --qemu, on Lua.", "Instructions", "MB")
        for rounds in (20, 2500):
            instructions, kibibytes = emulation.size_of_run(lua, plain(lua), rounds)
            print_row(f"{instructions:,}", kibibytes // 1024)
    if options.rounds > 0:
        print_header(
            "CPU time against plain clang, with 95% intervals. The profiles are of AArch64 builds\n"
            f"under QEMU, and this is another CPU ({platform.machine()}).",
            *("Program", "Instrumented PGO", "Our profile"),
        )
        for name, builds in programs.items():
            time(name, builds, options.rounds)
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
