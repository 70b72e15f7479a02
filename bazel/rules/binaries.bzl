"""Rules that make optimised binaries."""

load("@rules_cc//cc:defs.bzl", "cc_library", "fdo_profile")
load(":counts.bzl", "EtmProfileInfo", "run_etmprof")
load(":flags.bzl", "optimizing_flags")
load(":toolchain.bzl", "TOOLCHAIN")

_FDO = "//command_line_option:fdo_profile"
_COPT = "//command_line_option:copt"
_CXXOPT = "//command_line_option:cxxopt"
_LINKOPT = "//command_line_option:linkopt"
_FEATURES = "//command_line_option:features"

# With -flto the linker needs the profile too, or calls between files are not inlined by it. Bazel
# gives it only to the compiler, so it comes with a library that Bazel 7 adds to every program.
# That library stands in for the user's own, which waits in a flag of ours.
_LINK_LIBS = "@bazel_tools//tools/cpp:link_extra_libs"
_USERS_LINK_LIBS = str(Label("//bazel/rules:users_link_libs"))
_UNSET = Label("//bazel/rules:unset")
_LINK_SETTINGS = [_LINK_LIBS, _USERS_LINK_LIBS] if hasattr(native, "repo_name") else []

# Bazel adds -fprofile-correction, which clang does not know. It also marks where our flags start.
_QUIET = "-Wno-ignored-optimization-argument"
_ALLOWLIST = attr.label(default = "@bazel_tools//tools/allowlists/function_transition_allowlist")

def _ends_with_lto(flags):
    choices = [flag for flag in flags if flag.partition("=")[0] in ("-flto", "-fno-lto")]
    return bool(choices) and choices[-1] != "-fno-lto"

def _with_profile_impl(settings, attr):
    changed = {name: settings[name] for name in _LINK_SETTINGS}
    copts, linkopts = settings[_COPT] + [_QUIET], settings[_LINKOPT] + [_QUIET]
    features = [name for name in settings[_FEATURES] if "-" + name not in settings[_FEATURES]]
    flto = attr.lto or "lto" in features or "full_lto" in features or _ends_with_lto(copts + settings[_CXXOPT] + linkopts)
    if attr.compiler:
        added = optimizing_flags(attr.compiler, flto or "thin_lto" in features, copts, linkopts)
        copts, linkopts = copts + added.copts, linkopts + added.linkopts

    # With the thin_lto feature, Bazel runs the back ends itself, and gives them the profile.
    if flto and attr.compiler.startswith("clang"):
        if not _LINK_SETTINGS:
            fail("with -flto, the linker needs the profile, and only Bazel 7.1 or later can give it. Upgrade Bazel")
        changed = {_LINK_LIBS: attr.link_library, _USERS_LINK_LIBS: settings[_LINK_LIBS]}
    return dict({_COPT: copts, _LINKOPT: linkopts, _FDO: attr.fdo_profile}, **changed)

def _before_ours(flags):
    starts = [index for index, flag in enumerate(flags) if flag == _QUIET]
    return flags[:starts[-1]] if starts else flags

def _without_profile_impl(settings, _attr):
    changed = {name: settings[name] for name in _LINK_SETTINGS}
    if settings.get(_USERS_LINK_LIBS, _UNSET) != _UNSET:
        changed = {_LINK_LIBS: settings[_USERS_LINK_LIBS], _USERS_LINK_LIBS: _UNSET}
    return dict({_COPT: _before_ours(settings[_COPT]), _LINKOPT: _before_ours(settings[_LINKOPT]), _FDO: None}, **changed)

_CHANGED = [_COPT, _LINKOPT] + _LINK_SETTINGS
_with_profile = transition(implementation = _with_profile_impl, inputs = _CHANGED + [_CXXOPT, _FEATURES], outputs = _CHANGED + [_FDO])
_without_profile = transition(implementation = _without_profile_impl, inputs = _CHANGED, outputs = _CHANGED + [_FDO])

def _baseline_profile_impl(ctx):
    target = ctx.attr.profile[0]
    if EtmProfileInfo in target and target[EtmProfileInfo].format not in ("llvm", "llvm-text", "gcov"):
        fail("a compiler cannot use a profile in the %s format. Use llvm or gcov" % target[EtmProfileInfo].format)
    ctx.actions.symlink(output = ctx.outputs.out, target_file = ctx.file.profile)

# The profile depends on the binary that was traced, which is the same target without the profile.
_baseline_profile = rule(
    _baseline_profile_impl,
    attrs = {
        "out": attr.output(),
        "profile": attr.label(cfg = _without_profile, allow_single_file = True),
        "_allowlist_function_transition": _ALLOWLIST,
    },
)

# The new program gets the binary's data, but not the binary, which would hide another build of it.
def _stands_for(ctx, binary, output):
    given = binary[DefaultInfo].default_runfiles
    data = [file for file in given.files.to_list() if file != ctx.executable.binary]
    links = {link.path: link.target_file for link in given.symlinks.to_list()}
    return [DefaultInfo(executable = output, runfiles = ctx.runfiles(data, symlinks = links))]

def _optimized_binary_impl(ctx):
    if ctx.var["COMPILATION_MODE"] != "opt":
        fail("Bazel applies profiles only in optimised builds. Add -c opt")
    output = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = output, target_file = ctx.executable.binary, is_executable = True)
    return _stands_for(ctx, ctx.attr.binary[0], output)

_optimized_binary = rule(
    _optimized_binary_impl,
    attrs = {
        "binary": attr.label(cfg = _with_profile, executable = True),
        "compiler": attr.string(),
        "fdo_profile": attr.string(),
        "link_library": attr.string(),
        "lto": attr.bool(),
        "_allowlist_function_transition": _ALLOWLIST,
    },
    executable = True,
)

def etm_optimized_binary(name, binary, profile, compiler = "", lto = False, **kwargs):
    """Builds a cc_binary and all its dependencies again, with a profile. Needs Bazel 6 and -c opt.

    Args:
      name: The name of the new program.
      binary: The cc_binary.
      profile: An etm_profile or a checked-in file: `llvm` format for clang, `gcov` for GCC.
      compiler: Such as "clang-22", to add the flags that use a profile best.
      lto: True if the targets or the toolchain turn LTO on. The command line's options are seen.
      **kwargs: Attributes that all rules have.
    """
    hidden = {"tags": ["manual"], "testonly": kwargs.get("testonly", False)}
    _baseline_profile(name = name + "_baseline", profile = profile, out = name + "_fdo.afdo", **hidden)
    fdo_profile(name = name + "_fdo", profile = name + "_fdo.afdo", visibility = ["//visibility:public"], **hidden)

    if _LINK_SETTINGS:
        cc_library(
            name = name + "_fdo_link",
            additional_linker_inputs = [name + "_fdo.afdo"],
            linkopts = ["-fprofile-sample-use=$(location %s_fdo.afdo)" % name],
            visibility = ["//visibility:public"],
            deps = [_USERS_LINK_LIBS],
            **hidden
        )

    # Before Bazel 6.1 there is no package_relative_label, and no Bzlmod to need it.
    label = "%s//%s:%s_fdo" % (native.repository_name(), native.package_name(), name)
    if hasattr(native, "package_relative_label"):
        label = str(native.package_relative_label(name + "_fdo"))
    _optimized_binary(name = name, binary = binary, compiler = compiler, fdo_profile = label, link_library = label + "_link", lto = lto, **kwargs)

def _etm_bolt_binary_impl(ctx):
    tools = ctx.toolchains[TOOLCHAIN]
    if not tools.llvm_bolt:
        fail("the etmprof toolchain has no llvm-bolt. Install bolt-22, or name it with llvm_bolt")
    binary = ctx.executable.binary
    for file in ctx.attr.binary[DefaultInfo].default_runfiles.files.to_list():
        if file.short_path.startswith("_solib") and file.root != ctx.bin_dir:
            fail("BOLT's output would not find %s, which is built in another configuration. Link it statically" % file.basename)
    records, fdata, output = [ctx.actions.declare_file(ctx.label.name + end) for end in (".preagg", ".fdata", "")]

    # etmprof checks the build id, which BOLT does not.
    words = ["profile", "--format=bolt", "--bolt-version=%d" % tools.bolt_version]
    run_etmprof(ctx, "EtmProfile", words, {"1": ctx.files.lists}, depset(), [records], targets = [binary])
    for given, made, flags in [
        (records, fdata, ["--aggregate-only", "--pa", "-p", records.path]),
        (fdata, output, ["-data", fdata.path] + ctx.attr.flags),
    ]:
        ctx.actions.run(
            executable = tools.llvm_bolt,
            arguments = [binary.path, "-o", made.path] + flags,
            inputs = [binary, given],
            outputs = [made],
            mnemonic = "Bolt",
            progress_message = "Running BOLT for " + made.short_path,
        )
    return _stands_for(ctx, ctx.attr.binary, output)

etm_bolt_binary = rule(
    _etm_bolt_binary_impl,
    doc = "Lays a binary out again with BOLT.",
    attrs = {
        "binary": attr.label(mandatory = True, executable = True, cfg = "target", doc = "Linked with -Wl,--emit-relocs."),
        "flags": attr.string_list(
            default = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions", "-split-all-cold", "-update-debug-sections"],
            doc = "For llvm-bolt.",
        ),
        "lists": attr.label_list(mandatory = True, allow_empty = False, allow_files = True, doc = "Branch lists or recordings of that very binary."),
    },
    executable = True,
    toolchains = [TOOLCHAIN],
)
