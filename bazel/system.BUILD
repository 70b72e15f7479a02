# The BUILD file of @etmprof_sys; deps.bzl fills in the upper-case words. CLI11, Highway and
# nlohmann/json are used as headers only, from the system's include path.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "d3-hierarchy.js",
    "esbuild",
    "protoc",
])

config_setting(
    name = "arm64",
    constraint_values = ["@platforms//cpu:aarch64"],
)

cc_library(
    name = "llvm",
    hdrs = glob(["include/**"]),
    # Else Bazel 9 passes -I, not -isystem, and the headers' warnings fail the build.
    features = ["system_include_paths"],
    includes = ["include"],
    linkopts = select({
        ":arm64": ["ARM64_LINKOPTS"],
        "//conditions:default": [],
    }) + ["LLVM_LINKOPTS"],
)

cc_library(
    name = "abseil",
    linkopts = ["ABSEIL_LINKOPTS"],
)

[
    cc_library(
        name = name,
        linkopts = linkopts,
    )
    for name, linkopts in {
        "archive": ["-larchive"],
        "fmt": ["-lfmt"],
        "gtest_main": [
            "-lgtest_main",
            "-lgmock",
            "-lgtest",
        ],
        "inih": ["-linih"],
        "jemalloc": [
            "-l:libjemalloc_pic.a",
            "-pthread",
            "-ldl",
        ],
        "opencsd": [
            "-lopencsd_c_api",
            "-lopencsd",
        ],
        "protobuf": ["-lprotobuf-lite"],
        "re2": ["-lre2"],
        "zlib": ["-lz"],
        "zstd": ["-lzstd"],
    }.items()
]
