"""Tests of the whole program, in Python."""

load("@rules_shell//shell:sh_test.bzl", "sh_test")

def pytest(name, data = [], size = "large", **kwargs):
    """Runs NAME.py, in whatever subfolder, with the program, the generator and the helpers at hand."""
    (source,) = native.glob(["**/%s.py" % name])
    sh_test(
        name = name,
        size = size,
        srcs = ["//tests/support:run_pytest.sh"],
        args = ["$(location %s)" % source],
        data = data + native.glob(["*.py"], exclude = ["*_test.py"]) + [
            source,
            "//cli:etmprof",
            "//proto:branch_list.proto",
            "//tests/support:python",
            "//tests/tracegen",
            "//tests/tracegen:flows",
        ],
        **kwargs
    )
