"""What `etmprof flags` prints, for BUILD files and rules, which need it before anything has run."""

load("//profile:compiler_flags.bzl", "flag_rows")

_TO_LINKER = "-Wl,-plugin-opt="

def _parse(compiler):
    family, _, version = compiler.partition("-")
    if family not in ("clang", "gcc") or not version.isdigit() or int(version) < {"clang": 14, "gcc": 12}[family]:
        fail('write the compiler with its version, from "clang-14" or "gcc-12" on, not "%s"' % compiler)
    return family, int(version)

def _linker_fact(lto):
    return "linker_runs_llvm" if lto else "linker_lacks_llvm"

def etm_tracing_flags(compiler, probes = True, lto = False):
    """The copts and linkopts of a binary to be traced.

    Args:
      compiler: With its major version, such as "clang-22" or "gcc-15".
      probes: False for 32-bit Arm, where clang crashes on pseudo-probes.
      lto: Whether it links with LTO.

    Returns:
      A list.
    """
    family, version = _parse(compiler)
    facts = ["traceable", "unique_names", "probes" if probes and version >= 19 else "lines", _linker_fact(lto)]
    flags = [word for row in flag_rows(family, version, facts) for word in row]

    # clang hashes a generated source's path, which names the configuration, into its static functions' names.
    return flags + (["-fmacro-prefix-map=$(BINDIR)/="] if family == "clang" else [])

def _name_of(option):
    return option.partition("=")[0]

def optimizing_flags(compiler, lto = False, copts = (), linkopts = ()):
    """What the optimised build needs besides the tracing flags and the profile's name.

    Args:
      compiler: As for etm_tracing_flags.
      lto: Whether it is known to link with LTO. If not, a link that does fails.
      copts: The user's. Their choice of an LLVM option stands, and goes to the linker too.
      linkopts: Likewise.

    Returns:
      A struct of two lists, copts and linkopts.
    """
    family, version = _parse(compiler)
    facts = ["traceable", "llvm_profile" if family == "clang" else "gcov_profile", _linker_fact(lto)]
    chosen = {_name_of(flag): flag for flag in copts}
    chosen_for_linker = [_name_of(word.replace("-plugin-opt=", "")) for flag in linkopts for word in flag.split(",")]

    flags = struct(copts = [], linkopts = [])
    for row in flag_rows(family, version, facts):
        if "{profile}" in row[0]:
            continue  # Bazel names it.
        if row[0] == "-mllvm":
            if _name_of(row[1]) not in chosen:
                flags.copts.extend(row)
        elif row[0].startswith(_TO_LINKER):
            option = row[0][len(_TO_LINKER):]
            if _name_of(option) not in chosen_for_linker:
                flags.linkopts.append(_TO_LINKER + chosen.get(_name_of(option), option))
        else:
            flags.copts.extend(row)
            flags.linkopts.extend(row)
    return flags
