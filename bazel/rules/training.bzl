"""Runs a program under QEMU, as part of the build."""

load(":counts.bzl", "EtmBranchListInfo")
load(":toolchain.bzl", "TOOLCHAIN")

# What the program prints is shown only if it fails.
_COMMAND = """\
etmprof=$1 list=$2
shift 2
said=$("$etmprof" record --qemu --strict -o "$list" "$@" 2>&1 </dev/null) || { echo "$said" >&2; exit 1; }
"""

def _etm_training_run_impl(ctx):
    etmprof = ctx.toolchains[TOOLCHAIN].etmprof
    program = ctx.executable.binary
    output = ctx.actions.declare_file(ctx.label.name + ".blist")
    runfiles = ctx.attr.binary[DefaultInfo].default_runfiles.files
    sysroot = ["--sysroot=" + ctx.attr.sysroot] if ctx.attr.sysroot else []
    arguments = [ctx.expand_location(word, ctx.attr.data) for word in ctx.attr.arguments]
    ctx.actions.run_shell(
        command = _COMMAND,
        arguments = [etmprof.path, output.path] + sysroot + ctx.attr.flags + ["--", program.path] + arguments,
        inputs = depset(ctx.files.data + ctx.files.binaries, transitive = [runfiles]),
        tools = [etmprof, ctx.attr.binary[DefaultInfo].files_to_run],
        outputs = [output],
        use_default_shell_env = True,
        mnemonic = "EtmTrain",
        progress_message = "Running %s under QEMU" % program.short_path,
    )
    libraries = [file for file in runfiles.to_list() if file.extension == "so"]
    binaries = depset([program] + libraries + ctx.files.binaries)
    return [DefaultInfo(files = depset([output])), EtmBranchListInfo(list = output, binaries = binaries)]

etm_training_run = rule(
    _etm_training_run_impl,
    doc = "Runs an AArch64 program under QEMU, and makes NAME.blist. It fails if the program does.",
    attrs = {
        "arguments": attr.string_list(doc = "The program's. $(location LABEL) gives the path of some data."),
        "binaries": attr.label_list(allow_files = True, doc = "Libraries that it loads and does not link."),
        "binary": attr.label(mandatory = True, executable = True, allow_files = True, cfg = "target", doc = "The program."),
        "data": attr.label_list(allow_files = True, doc = "Files that it reads."),
        "flags": attr.string_list(doc = "More flags for etmprof record, such as --stacks."),
        "sysroot": attr.string(doc = "The folder of the system's AArch64 libraries. By default, the cross toolchain's."),
    },
    provides = [EtmBranchListInfo],
    toolchains = [TOOLCHAIN],
)
