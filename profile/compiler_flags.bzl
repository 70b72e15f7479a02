"""The one table of compilers' flags. `etmprof flags` is compiled from it, and the Bazel rules load it.

A row applies to a build of which all its facts hold. compiler_flags.h says what each fact means,
docs/compiler-flags.md what each flag is for, and docs/compiler-flags.md what they gain.
"""

def _row(compiler, facts, flags, since = 0, until = 999):
    return [struct(compiler = compiler, facts = facts, flags = flags, since = since, until = until)]

# With LTO the linker generates the code, and clang does not pass -mllvm on to it.
def _llvm_option(fact, option, since = 14):
    return (_row("clang", [fact], ["-mllvm", option], since) +
            _row("clang", [fact, "linker_runs_llvm"], ["-Wl,-plugin-opt=" + option], since))

def _symbol_order(compiler):
    # -Wl would split a path at its commas.
    flags = ["-Xlinker", "--symbol-ordering-file={order}", "-ffunction-sections", "-fuse-ld=lld"]
    return _row(compiler, ["symbol_order"], flags)

# clang reads this value only in a link with LTO, and then quotes it in an error.
_LTO_TRIPWIRE = "-flto-jobs=this-link-uses-LTO,so-give-etmprof-flags-the-whole-command-as-its--compiler"

_CLANG = (
    # Without these and the last, clang warns of -Wl when it compiles, and of -mllvm when it links.
    _row("clang", [], ["-Qunused-arguments"], until = 13) +
    _row("clang", [], ["--start-no-unused-arguments"], 14) +
    _row("clang", ["traceable"], ["-g", "-Wl,--build-id"]) +
    _row("clang", ["lines"], ["-fdebug-info-for-profiling"]) +
    _row("clang", ["probes"], ["-fpseudo-probe-for-profiling"]) +
    _row("clang", ["unique_names"], ["-funique-internal-linkage-names"]) +
    _llvm_option("traceable", "-pick-merged-source-locations", 21) +
    _llvm_option("flow_sensitive", "-enable-fs-discriminator", 13) +
    _llvm_option("flow_sensitive", "-profile-isfs", 13) +
    _llvm_option("flow_sensitive", "-improved-fs-discriminator", 17) +
    _row("clang", ["llvm_profile"], ["-fprofile-sample-use={profile}"]) +
    _llvm_option("llvm_profile", "-sample-profile-use-profi") +
    _llvm_option("llvm_profile", "-enable-ext-tsp-block-placement") +
    _llvm_option("llvm_profile", "-inline-enable-cost-benefit-analysis") +
    _llvm_option("llvm_profile", "-tail-dup-profile-percent-threshold=0") +
    _llvm_option("llvm_profile", "-sample-profile-prioritized-inline=0") +
    _llvm_option("llvm_profile", "-sample-profile-inline-size=0") +
    _llvm_option("llvm_profile", "-use-profiled-call-graph=false") +
    _llvm_option("llvm_profile", "-salvage-stale-profile", 17) +
    # This one is clang's own, and lld does not know it.
    _row("clang", ["symbol_list"], ["-mllvm", "-pgo-cold-func-opt=minsize"], 19) +
    _row("clang", ["llvm_profile", "linker_lacks_llvm"], [_LTO_TRIPWIRE], 14) +
    _row("clang", ["clusters"], ["-fbasic-block-sections=list={clusters}"]) +
    _row("clang", ["clusters", "linker_runs_llvm"], ["-Xlinker", "--lto-basic-block-sections={clusters}"]) +
    _row("clang", ["clusters", "linker_lacks_llvm"], [_LTO_TRIPWIRE], 14) +
    _symbol_order("clang") +
    _row("clang", [], ["--end-no-unused-arguments"], 14)
)

_GCC = (
    _row("gcc", ["traceable"], ["-g", "-Wl,--build-id"]) +
    _row("gcc", ["gcov_profile"], ["-fauto-profile={profile}"]) +
    _symbol_order("gcc")
)

_RUSTC = (
    _row("rustc", ["traceable"], ["-Cdebuginfo=2", "-Clink-arg=-Wl,--build-id"]) +
    _row("rustc", ["traceable"], ["-Zdebug-info-for-profiling"], until = 97) +
    _row("rustc", ["traceable"], ["-Zdebuginfo-for-profiling"], 98) +
    _row("rustc", ["rust_v0_names"], ["-Csymbol-mangling-version=v0"]) +
    _row("rustc", ["llvm_profile"], ["-Zprofile-sample-use={profile}"], until = 99) +
    _row("rustc", ["llvm_profile"], ["-Cprofile-sample-use={profile}"], 100) +
    _row("rustc", ["symbol_order"], ["-Clink-arg=-Xlinker", "-Clink-arg=--symbol-ordering-file={order}", "-Clink-arg=-fuse-ld=lld"])
)

_ROWS = _CLANG + _GCC + _RUSTC

def flag_rows(compiler, version, facts):
    """The flags of each row that applies.

    Args:
      compiler: "clang", "gcc" or "rustc".
      version: Its major version.
      facts: What holds of the build, as a list of names.

    Returns:
      A list of lists of words.
    """
    return [
        row.flags
        for row in _ROWS
        if row.compiler == compiler and row.since <= version and version <= row.until and all([fact in facts for fact in row.facts])
    ]

def _constant(name):
    return "k" + name.title().replace("_", "")

def flag_rows_in_cpp():
    """The table as the initialisers of compiler_flags.cc."""
    return "".join([
        "{%s, {%s}, {%s}, %d, %d},\n" % (
            _constant(row.compiler),
            ", ".join([_constant(fact) for fact in row.facts]),
            ", ".join([repr(flag) for flag in row.flags]),
            row.since,
            row.until,
        )
        for row in _ROWS
    ])
