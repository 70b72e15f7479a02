"""Rules that run etmprof on recordings and branch lists."""

load(":toolchain.bzl", "TOOLCHAIN")

EtmBranchListInfo = provider(
    "A branch list.",
    fields = {
        "binaries": "A depset of the ELF files that it was made with. Later rules use them too.",
        "list": "The .blist file.",
    },
)

EtmProfileInfo = provider(
    "A profile for a compiler or linker.",
    fields = {
        "format": "As for `etmprof profile --format`.",
        "profile": "The file.",
        "symbol_order": "Propeller's second file, or None.",
    },
)

_EXTENSIONS = {
    "autofdo": ".txt",
    "bolt": ".preagg",
    "gcov": ".gcov",
    "lcov": ".info",
    "llvm": ".afdo",
    "llvm-text": ".prof",
    "profgen": ".ranges",
    "propeller": ".clusters",
    "startup-order": ".startup",
    "folded": ".folded",
    "pprof": ".pb.gz",
    "symbol-order": ".order",
    "timeline": ".json",
}

_NOT_BINARIES = ["a", "apk", "dwo", "dwp", "gz", "tar", "tgz", "xz", "zip", "zst"]

_COMMON = {
    "binaries": attr.label_list(allow_files = True, doc = "The very binaries that ran, unstripped, and their .dwp files. Another build is an error."),
    "flags": attr.string_list(doc = "More flags for etmprof, such as --binary=REGEX or --strict."),
}

def run_etmprof(ctx, mnemonic, words, weighted, binaries, outputs, targets = []):
    """Runs one command on declared inputs alone, which it names in parameter files.

    Args:
      ctx: The rule's context.
      mnemonic: The action's name.
      words: The command and its flags.
      weighted: A dict from a weight, as text, to the input files that have it.
      binaries: A depset of ELF files.
      outputs: What it writes. The first is for -o.
      targets: The ELF files for --for.
    """
    arguments = [ctx.actions.args().add_all(words).add("--hermetic").add("-o", outputs[0])]
    named = [("--weighted-input=%s,@%%s" % weight, files) for weight, files in weighted.items()]
    named += [(flag, files) for flag, files in [("--symdir=@%s", binaries), ("--for=@%s", targets)] if files]
    for flag, files in named:
        listed = ctx.actions.args().use_param_file(flag, use_always = True)
        arguments.append(listed.set_param_file_format("multiline").add_all(files, expand_directories = False))
    ctx.actions.run(
        executable = ctx.toolchains[TOOLCHAIN].etmprof,
        arguments = arguments,
        inputs = depset([file for files in weighted.values() for file in files] + targets, transitive = [binaries]),
        outputs = outputs,
        mnemonic = mnemonic,
        progress_message = "Running etmprof %s for %s" % (words[0], outputs[0].short_path),
    )

def _binaries(ctx, lists):
    return depset(ctx.files.binaries, transitive = [
        target[EtmBranchListInfo].binaries
        for target in lists
        if EtmBranchListInfo in target
    ])

def _store(ctx, command, weighted, binaries):
    output = ctx.actions.declare_file(ctx.label.name + ".blist")
    run_etmprof(ctx, "Etm" + command.capitalize(), [command] + ctx.attr.flags, weighted, binaries, [output])
    return [DefaultInfo(files = depset([output])), EtmBranchListInfo(list = output, binaries = binaries)]

def _etm_branch_list_impl(ctx):
    return _store(ctx, "decode", {"1": ctx.files.recordings}, depset(ctx.files.binaries))

etm_branch_list = rule(
    _etm_branch_list_impl,
    doc = "Decodes recordings into NAME.blist.",
    attrs = dict(
        _COMMON,
        recordings = attr.label_list(mandatory = True, allow_empty = False, allow_files = True, doc = "perf.data files, or archives of them."),
    ),
    provides = [EtmBranchListInfo],
    toolchains = [TOOLCHAIN],
)

def _etm_merge_impl(ctx):
    weighted = {}
    for target, weight in [(target, "1") for target in ctx.attr.lists] + ctx.attr.weighted_lists.items():
        weighted.setdefault(weight, []).extend(target[DefaultInfo].files.to_list())
    if not weighted:
        fail("give lists or weighted_lists")
    return _store(ctx, "merge", weighted, _binaries(ctx, ctx.attr.lists + ctx.attr.weighted_lists.keys()))

etm_merge = rule(
    _etm_merge_impl,
    doc = "Sums branch lists into NAME.blist.",
    attrs = dict(
        _COMMON,
        lists = attr.label_list(allow_files = True, doc = "Branch lists that count once."),
        weighted_lists = attr.label_keyed_string_dict(allow_files = True, doc = 'Branch lists, each with a weight such as "3" or "0.5".'),
    ),
    provides = [EtmBranchListInfo],
    toolchains = [TOOLCHAIN],
)

def _targets(ctx, binaries):
    # These two show a run, and no build has to fit them.
    if ctx.attr.for_binaries or ctx.attr.format in ("folded", "pprof"):
        return ctx.files.for_binaries
    files = [file for file in binaries.to_list() if file.extension not in _NOT_BINARIES]

    # Among builds of one binary there is no default, and etmprof stops if they disagree.
    names = {file.basename.partition(".so.")[0] + (".so" if ".so." in file.basename else ""): None for file in files}
    return files if len(names) == len(files) else []

def _etm_profile_impl(ctx):
    format = ctx.attr.format
    profile = ctx.actions.declare_file(ctx.label.name + _EXTENSIONS[format])
    order = ctx.actions.declare_file(profile.basename + ".order", sibling = profile) if format == "propeller" else None
    outputs = [profile] + ([order] if order else [])
    words = ["profile", "--format=" + format] + ctx.attr.flags
    if format == "bolt" and not [flag for flag in words if flag.startswith("--bolt-version")]:
        words.append("--bolt-version=%d" % ctx.toolchains[TOOLCHAIN].bolt_version)
    binaries = _binaries(ctx, ctx.attr.lists)
    run_etmprof(ctx, "EtmProfile", words, {"1": ctx.files.lists}, binaries, outputs, _targets(ctx, binaries))
    return [DefaultInfo(files = depset(outputs)), EtmProfileInfo(profile = profile, format = format, symbol_order = order)]

etm_profile = rule(
    _etm_profile_impl,
    doc = "Writes a profile, named NAME plus its format's extension.",
    attrs = dict(
        _COMMON,
        for_binaries = attr.label_list(allow_files = True, doc = "As for --for: the build that the profile must fit. By default, the binaries."),
        format = attr.string(default = "llvm", values = sorted(_EXTENSIONS), doc = "As for --format."),
        lists = attr.label_list(mandatory = True, allow_empty = False, allow_files = True, doc = "Branch lists or recordings."),
    ),
    provides = [EtmProfileInfo],
    toolchains = [TOOLCHAIN],
)
