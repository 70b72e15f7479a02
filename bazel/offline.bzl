"""Stand-ins for the repositories that Bazel itself would download."""

def _files_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text, executable = False)

_files = repository_rule(_files_impl, attrs = {"files": attr.string_dict()})

def _forward(prefix, names):
    return "".join(["def {0}(**kw):\n    native.{0}(**kw)\n".format(prefix + n) for n in names])

# A file that defines one of Bazel's own names cannot read it, so a second file does.
_CC_SYMBOLS = """\
load(":native.bzl", "symbols")
cc_common = symbols.common
CcInfo = symbols.info
CcToolchainConfigInfo = symbols.config
"""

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
        "cc/defs.bzl": _CC_SYMBOLS + _forward("fdo_", ["profile"]) + _forward(
            "cc_",
            ["library", "binary", "test", "import", "toolchain", "toolchain_suite"],
        ),
        "cc/native.bzl": "symbols = struct(common = cc_common, info = CcInfo, config = CcToolchainConfigInfo)\n",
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
    """Declares each stand-in that the workspace has not declared already, before Bazel 8."""

    # Debian's Bazel 4 reports no version.
    version = int(native.bazel_version.split(".")[0] or "4")

    # From Bazel 8, these repositories hold parts of Bazel itself, such as the search for a compiler.
    if version >= 8:
        return
    has_own_java_rules = version >= 7
    for name, files in _STUBS.items():
        if not native.existing_rule(name) and not (name == "rules_java" and has_own_java_rules):
            _files(name = name, files = files)
