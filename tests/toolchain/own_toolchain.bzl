"""A toolchain for this workspace alone, so that the examples use the etmprof that the tests do.

The usual one builds it a second time, as a tool, which takes as long as all the rest.
"""

_PLATFORMS = "//command_line_option:platforms"

def _to_top_level_impl(settings, _attr):
    return {_PLATFORMS: [label for label in settings[_PLATFORMS] if label.name != "linux_aarch64"]}

_to_top_level = transition(
    implementation = _to_top_level_impl,
    inputs = [_PLATFORMS],
    outputs = [_PLATFORMS],
)

def _own_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(etmprof = ctx.file.etmprof, llvm_bolt = (ctx.files.llvm_bolt or [None])[0], bolt_version = 22)]

own_toolchain = rule(
    _own_toolchain_impl,
    attrs = {
        "etmprof": attr.label(allow_single_file = True, cfg = _to_top_level),
        "llvm_bolt": attr.label(),
        "_allowlist_function_transition": attr.label(default = "@bazel_tools//tools/allowlists/function_transition_allowlist"),
    },
)
