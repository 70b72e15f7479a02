"""What `etmprof flags` prints, for BUILD files and rules, which need it before anything has run.

tests/e2e/flags_test.py fails if this and the table in profile/compiler_flags.cc differ.
"""

def _parse(compiler):
    family, _, version = compiler.partition("-")
    if family not in ("clang", "gcc") or not version.isdigit() or int(version) < {"clang": 14, "gcc": 12}[family]:
        fail('write the compiler with its version, from "clang-14" or "gcc-12" on, not "%s"' % compiler)
    return family, int(version)

def _quietly(flags):
    return ["--start-no-unused-arguments"] + flags + ["--end-no-unused-arguments"]

def etm_tracing_flags(compiler, probes = True):
    """The copts and linkopts of a binary to be traced.

    Args:
      compiler: With its major version, such as "clang-22" or "gcc-15".
      probes: False for 32-bit Arm, where clang crashes on pseudo-probes.

    Returns:
      A list.
    """
    family, version = _parse(compiler)
    flags = ["-g", "-Wl,--build-id"]
    if family == "gcc":
        return flags
    flags.append("-fpseudo-probe-for-profiling" if probes and version >= 19 else "-fdebug-info-for-profiling")
    return _quietly(flags + (["-mllvm", "-pick-merged-source-locations"] if version >= 21 else []))

# Those of the inliner are clang's defaults for lines, so the list serves both kinds of profile.
_LLVM_OPTIONS = [
    "-sample-profile-use-profi",
    "-enable-ext-tsp-block-placement",
    "-inline-enable-cost-benefit-analysis",
    "-profile-summary-cutoff-hot=999000",
    "-tail-dup-profile-percent-threshold=0",
    "-sample-profile-prioritized-inline=0",
    "-sample-profile-inline-size=0",
]

def optimizing_flags(compiler, given = ()):
    """What the optimised build needs besides those and the profile's name, less the `given` options."""
    options = _LLVM_OPTIONS if _parse(compiler)[0] == "clang" else []
    return [word for option in options if option.partition("=")[0] not in given for word in ("-mllvm", option)]
