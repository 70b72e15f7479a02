"""Macros for a WORKSPACE file, and the distribution's libraries as one repository, @etmprof_sys."""

load(":tools.bzl", "etmprof_tools")

_LLVM_COMPONENTS = ["object", "debuginfodwarf", "profiledata", "transformutils", "demangle"] + [
    target + part
    for target in ["aarch64", "arm"]
    for part in ["desc", "disassembler", "info"]
]
_ABSEIL_LIBRARIES = ["absl_flat_hash_map", "absl_flat_hash_set", "absl_inlined_vector"]
_D3_HIERARCHY = "/usr/share/nodejs/d3-hierarchy/dist/d3-hierarchy.min.js"

def _installed(ctx, name, path):
    if not path or not path.exists:
        fail("%s is not installed: build with ./dev, which installs what is missing" % name)

    # Before Bazel 7.1, an upgrade is noticed only when Bazel's server starts again.
    if hasattr(ctx, "watch"):
        ctx.watch(path)
    return path

def _tool(ctx, name):
    return _installed(ctx, name, ctx.which(name))

def _ask(ctx, *command):
    result = ctx.execute(list(command))
    if result.return_code:
        fail(result.stderr)
    return [word for word in result.stdout.replace("\n", " ").split(" ") if word]

def _static(flags):
    """Links archives, which spares each run the loading of dozens of shared libraries."""
    return ["-l:lib%s.a" % flag[2:] for flag in flags if flag.startswith("-labsl")]

def _system_libraries_impl(ctx):
    llvm_config = ctx.os.environ.get("LLVM_CONFIG") or _tool(ctx, "llvm-config-22")
    headers = _ask(ctx, llvm_config, "--includedir")[0]
    ctx.symlink(headers + "/llvm", "include/llvm")
    ctx.symlink(headers + "/llvm-c", "include/llvm-c")
    ctx.symlink(_tool(ctx, "protoc"), "protoc")
    ctx.symlink(_tool(ctx, "esbuild"), "esbuild")
    ctx.symlink(_installed(ctx, "node-d3-hierarchy", ctx.path(_D3_HIERARCHY)), "d3-hierarchy.js")

    llvm = _ask(ctx, llvm_config, "--link-static", "--ldflags", "--libs", *_LLVM_COMPONENTS)
    llvm += ["-lz", "-lzstd"]

    # A cross build shares this machine's headers, and links Debian's arm64 libraries from here.
    sysroot = ctx.os.environ.get("ETMPROF_ARM64_SYSROOT")
    folders = _ask(ctx, llvm_config, "--libdir") + ["/usr/lib/aarch64-linux-gnu", "/lib/aarch64-linux-gnu"]
    arm64 = ["-L" + sysroot + folder for folder in folders] + ["-Wl,--allow-shlib-undefined"] if sysroot else []
    abseil = _static(_ask(ctx, _tool(ctx, "pkg-config"), "--libs", *_ABSEIL_LIBRARIES))
    ctx.template("BUILD.bazel", ctx.attr._build, executable = False, substitutions = {
        '["ABSEIL_LINKOPTS"]': repr(["-Wl,--start-group"] + abseil + ["-Wl,--end-group"]),
        '["ARM64_LINKOPTS"]': repr(arm64),
        '["LLVM_LINKOPTS"]': repr(llvm),
    })

system_libraries = repository_rule(
    _system_libraries_impl,
    attrs = {"_build": attr.label(default = Label("//bazel:system.BUILD"))},
    environ = ["ETMPROF_ARM64_SYSROOT", "LLVM_CONFIG"],
    local = True,
)

# buildifier: disable=unnamed-macro
def etmprof_deps():
    """Declares @etmprof_sys."""
    if not native.existing_rule("etmprof_sys"):
        system_libraries(name = "etmprof_sys")

# buildifier: disable=unnamed-macro
def etmprof_register_toolchains(**kwargs):
    """Gives the rules their programs. It takes the attributes of etmprof_tools.

    Args:
      **kwargs: `installed`, `llvm_bolt` and `bolt_version`.
    """
    etmprof_deps()
    etmprof_tools(name = "etmprof_tools", **kwargs)
    native.register_toolchains("@etmprof_tools//:toolchain")
