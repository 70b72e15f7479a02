"""One folder of etmprof's own code. docs/architecture.md says which may use which."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

def layer(name, users, deps, test_deps = None, test_data = [], **kwargs):
    """A library of the folder's files, and NAME_test of its *_test.cc files.

    Args:
      name: That of the folder.
      users: The folders that may use it, besides the program and what checks it.
      deps: All whose headers it includes.
      test_deps: What else the tests include. None if it has no unit tests.
      test_data: The files that the tests read.
      **kwargs: For the library.
    """
    cc_library(
        name = name,
        srcs = native.glob(["**/*.cc"], exclude = ["**/*_test.cc"]),
        hdrs = native.glob(["**/*.h"]),
        visibility = ["//:top_layer"] + ["//%s:__subpackages__" % user for user in users],
        deps = deps,
        **kwargs
    )
    if test_deps != None:
        cc_test(
            name = name + "_test",
            srcs = native.glob(["**/*_test.cc"]),
            data = test_data,
            visibility = ["//tests:__pkg__"],
            deps = deps + test_deps + [":" + name, "@etmprof_sys//:gtest_main"],
        )
