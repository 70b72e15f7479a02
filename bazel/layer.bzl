"""One folder of etmprof's own code. docs/architecture.md says which may use which."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

def joined_sources(name, sources):
    """Makes one translation unit of each folder's sources.

    Most of a file's time goes into the templates that its headers instantiate, so this is several
    times as fast. The price is that a file-local name must be unique in its folder. clang-tidy
    still compiles each file alone, so each must include what it uses.

    Args:
      name: The start of the units' names.
      sources: The files, which must also be the target's textual_hdrs.

    Returns:
      The units, for the target's srcs.
    """
    folders = {}
    for source in sources:
        folders.setdefault(source.rpartition("/")[0], []).append(native.package_name() + "/" + source)
    units = []
    for folder, files in folders.items():
        unit = "_".join([name, folder.replace("/", "_"), "joined"])
        native.genrule(
            name = unit,
            outs = [unit + ".cc"],
            cmd = "printf '#include \"%s\"\\n' {} >$@".format(" ".join(files)),
        )
        units.append(unit + ".cc")
    return units

def layer(name, users, deps, test_deps = None, test_data = [], apart = [], textual_hdrs = [], **kwargs):
    """A library of the folder's files, and NAME_test of its *_test.cc files.

    Args:
      name: That of the folder.
      users: The folders that may use it, besides the program and what checks it.
      deps: All whose headers it includes.
      test_deps: What else the tests include. None if it has no unit tests.
      test_data: The files that the tests read.
      apart: Sources that must be translation units of their own.
      textual_hdrs: Generated text that the sources include.
      **kwargs: For the library.
    """
    sources = native.glob(["**/*.cc"], exclude = ["**/*_test.cc"] + apart)
    cc_library(
        name = name,
        srcs = joined_sources(name, sources) + apart,
        hdrs = native.glob(["**/*.h"]),
        textual_hdrs = sources + apart + textual_hdrs,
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
