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

def etm_tracing_flags(compiler):
    """The copts and linkopts of a binary to be traced.

    Args:
      compiler: With its major version, such as "clang-22" or "gcc-15".

    Returns:
      A list.
    """
    family, version = _parse(compiler)
    flags = ["-g", "-Wl,--build-id"]
    if family == "gcc":
        return flags
    flags.append("-fpseudo-probe-for-profiling" if version >= 19 else "-fdebug-info-for-profiling")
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

def optimizing_flags(compiler):
    """What the optimised build needs besides those, and the profile's name, which Bazel adds."""
    is_clang = _parse(compiler)[0] == "clang"
    return [word for option in _LLVM_OPTIONS for word in ("-mllvm", option) if is_clang]
