workspace(name = "etmprof")

load("//bazel:offline.bzl", "etmprof_offline_stubs")

etmprof_offline_stubs()

load("//bazel:deps.bzl", "etmprof_register_toolchains")

register_toolchains(
    "//tests/toolchain",
    "//toolchain:aarch64",
)

etmprof_register_toolchains()
