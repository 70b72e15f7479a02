"""A repository with the toolchain of etmprof's rules."""

_BUILD = """\
load({defs}, "etmprof_toolchain")

ETMPROF = {etmprof}

BOLT = glob(["*/llvm-bolt"], allow_empty = True)[:1]

etmprof_toolchain(name = "programs", etmprof = ETMPROF[0], llvm_bolt = BOLT[0] if BOLT else None, bolt_version = {bolt_version})

filegroup(name = "bolt", srcs = BOLT, visibility = ["//visibility:public"])

toolchain(name = "toolchain", toolchain = ":programs", toolchain_type = {toolchain_type})
"""

def _from_anywhere(label):
    text = str(Label(label))
    return repr(text if text.startswith("@") else "@" + text)

def _link_each_place(ctx, program, name):
    """Links NUMBER/NAME to each place where the program may be, whether it is there or not.

    A repository keeps its first answer, but a glob is looked at again in every build, and passes
    over links that lead nowhere. So a program that is installed, upgraded or removed is noticed.
    """
    folders = [folder for folder in ctx.os.environ.get("PATH", "").split(":") if folder.startswith("/")]
    places = [ctx.path(program)] if "/" in program else [ctx.path(folder + "/" + program) for folder in folders]
    for number, place in enumerate(places):
        ctx.symlink(place, "%d/%s" % (1000 + number, name))
    return places

def _etmprof_tools_impl(ctx):
    installed = ctx.attr.installed
    if installed and not [place for place in _link_each_place(ctx, installed, "etmprof") if place.exists]:
        fail("%s is not installed. Install etmprof's package, or give the program's full path" % installed)
    _link_each_place(ctx, ctx.attr.llvm_bolt or "llvm-bolt-%d" % ctx.attr.bolt_version, "llvm-bolt")
    ctx.file("BUILD.bazel", _BUILD.format(
        bolt_version = ctx.attr.bolt_version,
        defs = _from_anywhere("//bazel:defs.bzl"),
        etmprof = 'glob(["*/etmprof"], allow_empty = False)' if installed else "[%s]" % _from_anywhere("//cli:etmprof"),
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
