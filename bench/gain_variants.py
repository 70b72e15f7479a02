"""The ways in which gain.py builds a program. A new one is a row of VARIANTS."""

import re
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from gain_aims import Aims
from gain_builds import Builds, Compiler
from gain_samples import N1_BIAS, sampled

CLANG = Compiler("clang-22", "clang++-22", ("--target=aarch64-linux-gnu", "-fuse-ld=lld"))
HOST_CLANG = CLANG._replace(flags=("-fuse-ld=lld",))
LINES = "-g -fdebug-info-for-profiling -mllvm -pick-merged-source-locations".split()
FLOW_SENSITIVE = [
    *LINES,
    *"-mllvm -enable-fs-discriminator -mllvm -improved-fs-discriminator".split(),
]


def plain(builds: Builds, compiler: Compiler = CLANG) -> Path:
    return builds.compile(compiler)


def instrumented(builds: Builds, compiler: Compiler = CLANG, flags: Sequence[str] = ()) -> Path:
    runtime = ["-noprofilelib", "-Wl,-u,__llvm_profile_runtime", str(builds.tools.profile_runtime)]
    counts = builds.train(builds.compile(CLANG, "-fprofile-generate", *runtime))
    return builds.compile(compiler, f"-fprofile-use={counts}/profdata", *flags)


def our_flags(builds: Builds, traced: Sequence[str] = (), profile: Sequence[str] = ()) -> list[str]:
    """For the optimised build. `traced` replaces etmprof's flags for the build to be traced."""
    binary = builds.compile(CLANG, *(traced or builds.flags(CLANG)))
    return builds.flags(CLANG, builds.profile(binary, *profile))


def ours(builds: Builds, traced: Sequence[str] = (), profile: Sequence[str] = ()) -> Path:
    return builds.compile(CLANG, *our_flags(builds, traced, profile))


def from_samples(builds: Builds, size: int = 300_000, bias: float = 0) -> Path:
    samples = sampled(builds, builds.compile(CLANG, *builds.flags(CLANG)), size, bias)
    return builds.compile(CLANG, *builds.flags(CLANG, builds.profile_of(samples)))


def ours_for_host(builds: Builds) -> Path:
    return builds.compile(HOST_CLANG, *our_flags(builds))


def instrumented_with_our_flags(builds: Builds) -> Path:
    options = re.findall(r"-mllvm \S+", " ".join(our_flags(builds)))
    return instrumented(builds, flags=" ".join(options).split())


def second_flow_sensitive_round(builds: Builds) -> Path:
    first = builds.compile(CLANG, *our_flags(builds, FLOW_SENSITIVE), *FLOW_SENSITIVE)
    profile = builds.profile(first, "--flow-sensitive")
    return builds.compile(CLANG, *builds.flags(CLANG, profile))


def propeller(builds: Builds) -> Path:
    flags = our_flags(builds, LINES)  # clang cannot split a function that has probes.
    mapped = builds.compile(CLANG, *flags, "-ffunction-sections", "-fbasic-block-address-map")
    clusters = builds.profile(mapped, "--format", "propeller")
    return builds.compile(CLANG, *flags, *builds.flags(CLANG, clusters))


def gcc_plain(builds: Builds, *flags: str) -> Path:
    return builds.compile(builds.tools.gcc, *builds.flags(builds.tools.gcc), *flags)


def gcc_instrumented(builds: Builds) -> Path:
    counts = builds.train(builds.compile(builds.tools.gcc, "-fprofile-generate"))
    return builds.compile(builds.tools.gcc, "-fprofile-use", beside=sorted(counts.glob("*.gcda")))


def gcc_ours(builds: Builds, traced: Sequence[str] = (), optimised: Sequence[str] = ()) -> Path:
    profile = builds.profile(gcc_plain(builds, *traced), "--format", "gcov")
    return builds.compile(builds.tools.gcc, *builds.flags(builds.tools.gcc, profile), *optimised)


def in_round(number: int, builds: Builds, is_gcc: bool = False) -> Path:
    """Each round after the first traces the optimised build of the one before."""
    if number == 1:
        return gcc_ours(builds) if is_gcc else ours(builds)
    compiler = builds.tools.gcc if is_gcc else CLANG
    traced = in_round(number - 1, builds, is_gcc)
    profile = builds.profile(traced, "--format", "gcov" if is_gcc else "llvm")
    return builds.compile(compiler, *builds.flags(compiler, profile))


class Variant(NamedTuple):
    label: str
    build: Callable[[Builds], Path]
    baseline: str = "plain"
    yardstick: str = "pgo"
    aims: Aims | None = None
    is_default: bool = True


def of_gcc(label: str, build: Callable[[Builds], Path]) -> Variant:
    return Variant(label, build, "gcc-plain", "gcc-pgo")


CLANG_AIMS = Aims(shares_of_all=(0.97, 1.1), code_of_each=1.05, cache_misses_of_all=1)
GCC_AIMS = Aims(shares_of_each=(0.7, 0.7))

VARIANTS = {
    "plain": Variant("clang", plain),
    "pgo": Variant("clang, instrumented PGO", instrumented),
    "pgo-flags": Variant("clang, instrumented PGO with our flags", instrumented_with_our_flags),
    "clang": Variant("clang, our profile", ours, aims=CLANG_AIMS),
    "clang-2": Variant("clang, our profile, second round", partial(in_round, 2), aims=CLANG_AIMS),
    "clang-3": Variant("clang, our profile, third round", partial(in_round, 3), aims=CLANG_AIMS),
    "stacks": Variant(
        "clang, our profile with --stacks",
        partial(ours, profile=["--stacks"]),
        yardstick="pgo-flags",
        aims=Aims(shares_of_all=(1, 1), code_of_each=1.05),
    ),
    "spe": Variant(
        "clang, 300,000 SPE samples",
        from_samples,
        yardstick="clang",
        aims=Aims(shares_of_all=(0.9, 0.9)),
    ),
    "spe-biased": Variant(
        "clang, 300,000 biased SPE samples", partial(from_samples, bias=N1_BIAS), yardstick="clang"
    ),
    "spe-few": Variant(
        "clang, 30,000 SPE samples",
        partial(from_samples, size=30_000),
        yardstick="clang",
        is_default=False,
    ),
    "no-list": Variant(
        "clang, our profile with --no-symbol-list",
        partial(ours, profile=["--no-symbol-list"]),
        is_default=False,
    ),
    "bolt": Variant("clang, our profile, then BOLT", lambda builds: builds.bolt(ours(builds))),
    "propeller": Variant("clang, our profile of lines, then Propeller", propeller),
    "lines": Variant("clang, our profile of lines", partial(ours, traced=LINES)),
    "fs": Variant("clang, flow-sensitive", partial(ours, traced=FLOW_SENSITIVE), is_default=False),
    "fs-2": Variant(
        "clang, flow-sensitive, second round", second_flow_sensitive_round, is_default=False
    ),
    "gcc-plain": of_gcc("GCC", gcc_plain),
    "gcc-pgo": of_gcc("GCC, instrumented PGO", gcc_instrumented),
    "gcc": of_gcc("GCC, our profile", gcc_ours)._replace(aims=GCC_AIMS),
    "gcc-2": of_gcc("GCC, our profile, second round", partial(in_round, 2, is_gcc=True)),
    "gcc-3": of_gcc("GCC, our profile, third round", partial(in_round, 3, is_gcc=True)),
    # Every statement has its true count, and nothing is inlined before GCC looks that up.
    "gcc-exact": of_gcc(
        "GCC, our profile of -O0",
        partial(gcc_ours, traced=["-O0"], optimised=["-fno-early-inlining"]),
    )._replace(is_default=False),
}
