"""Stand-ins for the repositories that Bazel itself would download."""

def _files_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text, executable = False)

_files = repository_rule(_files_impl, attrs = {"files": attr.string_dict()})

def _forward(prefix, names):
    return "".join(["def {0}(**kw):\n    native.{0}(**kw)\n".format(prefix + n) for n in names])

_STUBS = {
    "bazel_skylib": {
        "BUILD": "",
        "bzl_library.bzl": "def bzl_library(name, **kw):\n    native.filegroup(name = name)\n",
    },
    "remote_coverage_tools": {
        "BUILD": "".join([
            'filegroup(name = "%s", visibility = ["//visibility:public"])\n' % name
            for name in ["coverage_report_generator", "lcov_merger"]
        ]),
    },
    "rules_cc": {
        "cc/BUILD": "",
        "cc/defs.bzl": _forward(
            "cc_",
            ["library", "binary", "test", "import", "toolchain", "toolchain_suite"],
        ),
    },
    "rules_java": {
        "java/BUILD": "",
        "java/defs.bzl": _forward(
            "java_",
            ["binary", "import", "library", "runtime", "toolchain", "test"],
        ),
    },
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": _forward("py_", ["binary", "library", "test"]),
    },
    "rules_shell": {
        "shell/BUILD": "",
        "shell/sh_test.bzl": _forward("sh_", ["test"]),
    },
}

# buildifier: disable=unnamed-macro
def etmprof_offline_stubs():
    """Declares each stand-in that the workspace has not declared already."""

    # Debian's Bazel 4 reports no version.
    has_own_java_rules = int(native.bazel_version.split(".")[0] or "4") >= 7
    for name, files in _STUBS.items():
        if not native.existing_rule(name) and not (name == "rules_java" and has_own_java_rules):
            _files(name = name, files = files)
