"""The flags and programs of the AArch64 cross compiler."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc:defs.bzl", "CcToolchainConfigInfo", "cc_common")

_LLVM = "/usr/lib/llvm-22"
_COMPILE = [ACTION_NAMES.c_compile, ACTION_NAMES.cpp_compile, ACTION_NAMES.assemble, ACTION_NAMES.preprocess_assemble]
_LINK = [ACTION_NAMES.cpp_link_executable, ACTION_NAMES.cpp_link_dynamic_library, ACTION_NAMES.cpp_link_nodeps_dynamic_library]
_PROGRAMS = {
    "ar": "llvm-ar",
    "cpp": "clang-cpp",
    "gcc": "clang",
    "gcov": "llvm-cov",
    "ld": "ld.lld",
    "nm": "llvm-nm",
    "objcopy": "llvm-objcopy",
    "objdump": "llvm-objdump",
    "strip": "llvm-strip",
}

def _feature(name, actions, flags):
    return feature(name = name, enabled = True, flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])])

def _aarch64_config_impl(ctx):
    target = "--target=aarch64-linux-gnu"
    optimise = ["-O2", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "aarch64-clang",
        host_system_name = "local",
        target_system_name = "aarch64-linux-gnu",
        target_cpu = "aarch64",
        target_libc = "glibc",
        compiler = "clang",
        abi_version = "local",
        abi_libc_version = "local",
        tool_paths = [tool_path(name = name, path = _LLVM + "/bin/" + program) for name, program in _PROGRAMS.items()],
        cxx_builtin_include_directories = [_LLVM + "/lib/clang", "/usr/include", "/usr/aarch64-linux-gnu/include", "/usr/lib/gcc-cross/aarch64-linux-gnu"],
        features = [
            _feature("default_compile_flags", _COMPILE, [target] + (optimise if ctx.var["COMPILATION_MODE"] == "opt" else [])),
            _feature("default_link_flags", _LINK, [target, "--driver-mode=g++", "-fuse-ld=lld", "-Wl,--build-id,--gc-sections,--as-needed"]),
            feature(name = "supports_pic", enabled = True),
        ],
    )

aarch64_config = rule(_aarch64_config_impl, provides = [CcToolchainConfigInfo])
