"""Where the rules get their programs."""

# Bazel 4 takes only text here.
TOOLCHAIN = str(Label("//bazel:toolchain_type"))

def _etmprof_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        etmprof = ctx.file.etmprof,
        llvm_bolt = ctx.file.llvm_bolt,
        bolt_version = ctx.attr.bolt_version,
    )]

etmprof_toolchain = rule(
    _etmprof_toolchain_impl,
    doc = "Programs for a toolchain() of type @etmprof//bazel:toolchain_type.",
    attrs = {
        "bolt_version": attr.int(default = 22, values = [19, 22], doc = "That of llvm_bolt."),
        "etmprof": attr.label(mandatory = True, allow_single_file = True, cfg = "exec", doc = "The etmprof program."),
        "llvm_bolt": attr.label(allow_single_file = True, cfg = "exec", doc = "Needed only by etm_bolt_binary."),
    },
)
