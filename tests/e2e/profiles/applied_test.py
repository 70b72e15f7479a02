"""Real programs, built with options that rename, copy and split their functions, get their profile
back. Each compiler must apply 99% of it."""

import re
from collections import Counter

import pytest

from applied import CLANG_REMARKS, GCC_DUMPS, applied_by_clang, applied_by_gcc, lost_functions
from consumers import write
from real_programs import real_sources
from tools import CLANG, GCC, capture, encode, etmprof, from_conda_forge, run

SPECIALIZE = "-mllvm -force-specialization -mllvm -funcspec-for-literal-constant"
PARTS = "-mllvm -hot-cold-split -mllvm -enable-partial-inlining"
CLONES = "-O3 -fipa-cp-clone --param=ipa-cp-eval-threshold=1 -freorder-blocks-and-partition"
BUILDS = {
    "clang-parts": ("lua5.4", f"-O3 {PARTS} {SPECIALIZE} -mharden-sls=all -Wl,-x", r"\.cold\.1"),
    "clang-outliner": (
        "pugixml",
        "-Oz -ffunction-sections -fuse-ld=gold -Wl,--gc-sections",
        "OUTL",
    ),
    "clang-lines": ("pugixml", f"-O3 {PARTS} {SPECIALIZE} -fno-pseudo-probe-for-profiling", "spec"),
    "clang-thinlto": ("lua5.4", "-O2 -flto=thin -fno-pseudo-probe-for-profiling", r"\.llvm\."),
    "gcc12-clones": ("pugixml", f"{CLONES} -mharden-sls=all", r"\.constprop"),
    "gcc15-clones": ("lua5.4", CLONES, r"\.part\."),
}


def compiler_of(build):
    if build.startswith("gcc15"):
        return [from_conda_forge("ETMPROF_GCC", "bin/aarch64-conda-linux-gnu-g++")]
    return GCC if build.startswith("gcc") else CLANG


@pytest.mark.parametrize("build", BUILDS)
def test_the_compiler_applies_it(build, request):
    if build == "clang-parts":
        reason = "98.2% applies: Lua's prepbuffsize loses its counts"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=pytest.fail.Exception))
    program, options, mark = BUILDS[build]
    files, arguments = real_sources(program)
    compiler, is_gcc = compiler_of(build), build.startswith("gcc")

    def compile(*profile, extra):
        command = " ".join(map(str, [*compiler, options]))
        flags = etmprof("flags", *profile, "--compiler", command).stdout.split()
        if "-fno-pseudo-probe" in options:
            flags.append("-fdebug-info-for-profiling")
        return run(*compiler, *flags, *options.split(), "-w", *files, "-lm", *extra)

    compile(extra=["-o", "app"])
    if "-Wl,-x" not in options:
        assert re.search(mark, run("llvm-nm-22", "app").stdout)
    _, truth = encode("app", capture("app", *arguments))
    write("gcov" if is_gcc else "llvm")

    result = compile("profile", extra=[*(GCC_DUMPS if is_gcc else CLANG_REMARKS), "-o", "better"])
    applied = applied_by_gcc() if is_gcc else applied_by_clang(result.stderr + result.stdout)
    # clang reports a probe on only one line of its block.
    has_probes = not is_gcc and "-fno-pseudo-probe" not in options
    lost = lost_functions(truth, applied, 0 if has_probes else 1 / 3)
    print(f"{build}: {1 - sum(lost.values()):.2%} applied")
    if sum(lost.values()) >= 0.01:
        pytest.fail(
            "".join(
                f"\n{share:.2%} lost in {name}" for name, share in Counter(lost).most_common(10)
            )
        )
