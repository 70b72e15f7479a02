"""Rules for a profile that is kept in the source tree."""

load(":counts.bzl", "EtmProfileInfo")
load(":toolchain.bzl", "TOOLCHAIN")

# Bazel 9 runs a test only on a machine of the target platform, unless its rule has this group.
# Bazel 4 refuses any group, so only versions with repo_name, from 7.1, are given it.
_ON_ANY_MACHINE = {"exec_groups": {"test": exec_group()}} if hasattr(native, "repo_name") else {}

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _script(ctx, text, files):
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\nset -e\n" + text, is_executable = True)
    return [DefaultInfo(executable = script, runfiles = ctx.runfiles(files))]

# The check is a build action, so the test runs even where the target platform has no etmprof.
def _etm_profile_test_impl(ctx):
    verdict = ctx.actions.declare_file(ctx.label.name + ".verdict")
    arguments = ctx.actions.args().add_all([verdict, ctx.toolchains[TOOLCHAIN].etmprof, "check"])
    arguments.add_all([ctx.file.profile] + ctx.files.binaries).add("--fail-under", ctx.attr.min_match)
    ctx.actions.run_shell(
        command = 'verdict=$1; shift; "$@" >"$verdict" 2>&1; echo "status $?" >>"$verdict"',
        arguments = [arguments],
        inputs = [ctx.file.profile] + ctx.files.binaries,
        tools = [ctx.toolchains[TOOLCHAIN].etmprof],
        outputs = [verdict],
        mnemonic = "EtmCheck",
    )
    return _script(ctx, "cat {0}\ntail -n 1 {0} | grep -qx 'status 0'\n".format(_quote(verdict.short_path)), [verdict])

etm_profile_test = rule(
    _etm_profile_test_impl,
    doc = "Fails when too little of an LLVM or gcov profile's weight applies to the binaries.",
    attrs = {
        "binaries": attr.label_list(mandatory = True, allow_empty = False, allow_files = True, doc = "As they are built now, with debug info."),
        "min_match": attr.string(default = "0.9", doc = "The least share that passes."),
        "profile": attr.label(mandatory = True, allow_single_file = True, doc = "The checked-in file."),
    },
    test = True,
    toolchains = [TOOLCHAIN],
    **_ON_ANY_MACHINE
)

def _etm_update_profile_impl(ctx):
    info = ctx.attr.profile[EtmProfileInfo]
    path = ctx.label.package + "/" + ctx.attr.destination if ctx.label.package else ctx.attr.destination
    copies = {info.profile: path}
    if info.symbol_order:
        copies[info.symbol_order] = path + ".order"
    copy = 'to="$BUILD_WORKSPACE_DIRECTORY"/{1}\ninstall -D -m 644 {0} "$to.new"\nmv -T "$to.new" "$to"\necho Updated {1}\n'
    text = "".join([copy.format(_quote(file.short_path), _quote(to)) for file, to in copies.items()])
    return _script(ctx, text, copies.keys())

etm_update_profile = rule(
    _etm_update_profile_impl,
    doc = "With `bazel run`, copies a profile into the source tree.",
    attrs = {
        "destination": attr.string(mandatory = True, doc = "The file to write, from this package's folder."),
        "profile": attr.label(mandatory = True, providers = [EtmProfileInfo], doc = "An etm_profile."),
    },
    executable = True,
)
