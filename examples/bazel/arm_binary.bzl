"""A cross build that needs no --platforms."""

_PLATFORMS = "//command_line_option:platforms"

def _to_arm_impl(_settings, _attr):
    return {_PLATFORMS: ["//toolchain:linux_aarch64"]}

_to_arm = transition(implementation = _to_arm_impl, inputs = [], outputs = [_PLATFORMS])

def _arm_binary_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = output, target_file = ctx.executable.binary, is_executable = True)
    return [DefaultInfo(executable = output)]

arm_binary = rule(
    _arm_binary_impl,
    doc = "A cc_binary built for AArch64, as --platforms would.",
    attrs = {
        "binary": attr.label(cfg = _to_arm, executable = True),
        "_allowlist_function_transition": attr.label(default = "@bazel_tools//tools/allowlists/function_transition_allowlist"),
    },
    executable = True,
)
