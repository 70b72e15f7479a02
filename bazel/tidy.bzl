"""clang-tidy as an aspect, one cached action a source file: bazel build --config=tidy //..."""

load("@rules_cc//cc:defs.bzl", "CcInfo")

def _tidy_impl(target, ctx):
    if CcInfo not in target:
        return []
    context = target[CcInfo].compilation_context
    sources = getattr(ctx.rule.files, "srcs", []) + getattr(ctx.rule.files, "textual_hdrs", [])

    # A change to one source then checks only that one again.
    headers = [file for file in sources + context.headers.to_list() if file.extension != "cc"]
    stamps = []
    for source in {source: None for source in sources}:
        if not source.is_source or source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (target.label.name, source.short_path.replace("/", ".")))
        args = ctx.actions.args()
        args.add_all([stamp, "--quiet", "--config-file=" + ctx.file._config.path, source])
        args.add_all(["--", "-std=c++20", "-DNDEBUG"])
        args.add_all(context.local_defines, format_each = "-D%s")
        args.add_all(context.quote_includes, before_each = "-iquote")
        args.add_all(context.system_includes, before_each = "-isystem")
        ctx.actions.run_shell(
            inputs = headers + [source, ctx.file._config],
            outputs = [stamp],
            arguments = [args],
            command = 'stamp=$1; shift; clang-tidy-22 "$@" && touch "$stamp"',
            mnemonic = "ClangTidy",
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

tidy = aspect(
    _tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
