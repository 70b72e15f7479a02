"""A repository with the toolchain of etmprof's rules."""

_BUILD = """\
load({defs}, "etmprof_toolchain")

etmprof_toolchain(name = "programs", etmprof = {etmprof}, llvm_bolt = {llvm_bolt}, bolt_version = {bolt_version})

filegroup(name = "bolt", srcs = glob(["llvm-bolt"], allow_empty = True), visibility = ["//visibility:public"])

toolchain(name = "toolchain", toolchain = ":programs", toolchain_type = {toolchain_type})
"""

def _from_anywhere(label):
    text = str(Label(label))
    return repr(text if text.startswith("@") else "@" + text)

def _link(ctx, program, name):
    path = ctx.path(program) if "/" in program else ctx.which(program)
    if not path or not path.exists:
        return None
    ctx.symlink(path, name)
    return name

def _etmprof_tools_impl(ctx):
    installed = ctx.attr.installed
    if installed and not _link(ctx, installed, "etmprof"):
        fail("%s is not installed. Install etmprof's package, or give the program's full path" % installed)
    ctx.file("BUILD.bazel", _BUILD.format(
        bolt_version = ctx.attr.bolt_version,
        defs = _from_anywhere("//bazel:defs.bzl"),
        etmprof = repr("etmprof") if installed else _from_anywhere("//cli:etmprof"),
        llvm_bolt = repr(_link(ctx, ctx.attr.llvm_bolt or "llvm-bolt-%d" % ctx.attr.bolt_version, "llvm-bolt")),
        toolchain_type = _from_anywhere("//bazel:toolchain_type"),
    ))

etmprof_tools = repository_rule(
    _etmprof_tools_impl,
    doc = "Makes @NAME//:toolchain.",
    attrs = {
        "bolt_version": attr.int(default = 22, doc = "22 or 19."),
        "installed": attr.string(doc = "An installed etmprof: its name on PATH, or its full path. By default it is built from source."),
        "llvm_bolt": attr.string(doc = "Likewise for BOLT. The default is llvm-bolt-VERSION, if that is on PATH."),
    },
    environ = ["PATH"],
    local = True,
)
