"""etmprof's rules. docs/bazel.md shows how they fit together."""

load("//bazel/rules:binaries.bzl", _etm_bolt_binary = "etm_bolt_binary", _etm_optimized_binary = "etm_optimized_binary")
load("//bazel/rules:checked_in.bzl", _etm_profile_test = "etm_profile_test", _etm_update_profile = "etm_update_profile")
load("//bazel/rules:counts.bzl", _EtmBranchListInfo = "EtmBranchListInfo", _EtmProfileInfo = "EtmProfileInfo", _etm_branch_list = "etm_branch_list", _etm_merge = "etm_merge", _etm_profile = "etm_profile")
load("//bazel/rules:flags.bzl", _etm_tracing_flags = "etm_tracing_flags")
load("//bazel/rules:toolchain.bzl", _etmprof_toolchain = "etmprof_toolchain")
load("//bazel/rules:training.bzl", _etm_training_run = "etm_training_run")

etm_training_run = _etm_training_run
etm_branch_list = _etm_branch_list
etm_merge = _etm_merge
etm_profile = _etm_profile
etm_optimized_binary = _etm_optimized_binary
etm_bolt_binary = _etm_bolt_binary
etm_profile_test = _etm_profile_test
etm_update_profile = _etm_update_profile
etm_tracing_flags = _etm_tracing_flags
etmprof_toolchain = _etmprof_toolchain
EtmBranchListInfo = _EtmBranchListInfo
EtmProfileInfo = _EtmProfileInfo
