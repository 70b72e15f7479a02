"""The Bazel rules, from a workspace of a user's own that takes etmprof from a git repository.

They run on the Bazel of ./dev, or with Bzlmod on each that $ETMPROF_BZLMOD_BAZELS lists: folders
from conda-forge, between colons. Bzlmod needs Bazel's own modules, from $ETMPROF_REGISTRY.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from consumers import PROGRAM, taken_branches
from counts import read_truth
from markdown_links import blocks_of
from tools import ETMPROF, ROOT, autofdo, capture, encode, run

WORKSPACE = """
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")
git_repository(name = "etmprof", remote = "file://{source}", branch = "main")
load("@etmprof//bazel:offline.bzl", "etmprof_offline_stubs")
etmprof_offline_stubs()
load("@etmprof//bazel:deps.bzl", "etmprof_register_toolchains")
etmprof_register_toolchains(installed = "{program}", llvm_bolt = "{top}/later/llvm-bolt")
register_toolchains("@etmprof//toolchain:aarch64")
"""
WORKSPACE_BAZELRC = "always --noenable_bzlmod"
MODULE = """
bazel_dep(name = "rules_cc", version = "0.0.17")
bazel_dep(name = "etmprof")
git_override(module_name = "etmprof", remote = "file://{source}", commit = "{commit}")
tools = use_repo_rule("@etmprof//bazel:tools.bzl", "etmprof_tools")
tools(name = "installed", installed = "{program}", llvm_bolt = "{top}/later/llvm-bolt")
register_toolchains("@installed//:toolchain", "@etmprof//toolchain:aarch64")
"""
# Without autoloads, a rule that is used but not loaded fails on Bazel 8 as it does on 9.
MODULE_BAZELRC = "common --registry={registry} --incompatible_autoload_externally="
BAZELRC = """
build --incompatible_enable_cc_toolchain_resolution --platforms=@etmprof//toolchain:linux_aarch64
build -c opt --copt=-g --copt=-fdebug-info-for-profiling --linkopt=-Wl,--emit-relocs
"""
BUILD = """
load("@etmprof//bazel:defs.bzl", "etm_branch_list", "etm_merge", "etm_optimized_binary",
     "etm_bolt_binary", "etm_profile", "etm_profile_test", "etm_tracing_flags",
     "etm_training_run", "etm_update_profile")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
cc_library(name = "code", srcs = ["app.cc"])
cc_binary(name = "app", deps = [":code"])
etm_branch_list(name = "list", recordings = ["my run.data"], binaries = [":app"])
etm_merge(name = "thrice", weighted_lists = {":list": "3"})
etm_branch_list(name = "blind", recordings = ["my run.data"])
etm_profile(name = "profile", lists = [":list"], flags = ["--md5"])
etm_profile(name = "order", lists = [":list"], format = "symbol-order")
etm_optimized_binary(name = "fast", binary = ":app", profile = ":profile")
etm_optimized_binary(name = "tuned", binary = ":app", profile = ":profile", compiler = "clang-22")
etm_bolt_binary(name = "bolted", binary = ":app", lists = [":list"])
etm_update_profile(name = "update", profile = ":profile", destination = "pgo/app.afdo")
etm_profile_test(name = "fresh", profile = "pgo/app.afdo", binaries = [":app"])
etm_profile(name = "gcov", lists = [":list"], format = "gcov")
etm_profile_test(name = "fresh_gcov", profile = ":gcov", binaries = [":app"])

genrule(name = "generate", srcs = ["app.cc"], outs = ["generated.cc"],
        cmd = "sed 's/^[^ ]*noinline[^ ]*/& static/' $< >$@")
cc_binary(name = "generated", srcs = ["generated.cc"], copts = etm_tracing_flags("clang-22"))
cc_binary(name = "unmapped", srcs = ["generated.cc"], copts = ["-fpseudo-probe-for-profiling"])
cc_binary(name = "own_lto", srcs = ["app.cc"], copts = ["-flto=thin"], linkopts = ["-flto=thin"])
[etm_optimized_binary(name = name + "_fast", binary = name, profile = ":profile",
                      compiler = "clang-22") for name in ["generated", "unmapped", "own_lto"]]
etm_optimized_binary(name = "told", binary = ":own_lto", profile = ":profile",
                     compiler = "clang-22", lto = True)
etm_training_run(name = "trained", binary = ":app",
                 data = ["app.cc"], arguments = ["$(location app.cc)"])
etm_profile(name = "both", lists = [":trained", ":list"], format = "llvm-text")
cc_binary(name = "app_next", srcs = ["app.cc"], copts = ["-O1"])
etm_profile(name = "for_other", lists = [":list"], for_binaries = [":app_next"])
"""
BAZEL = shlex.split(os.environ.get("ETMPROF_BAZEL", ""))
BZLMOD_BAZELS = [Path(p) for p in os.environ.get("ETMPROF_BZLMOD_BAZELS", "").split(":") if p]
REGISTRY = os.environ.get("ETMPROF_REGISTRY")


class Workspace:
    def __init__(self, bazel, folder):
        self.folder = folder
        self.command = [*bazel, "--nohome_rc", f"--output_base={folder.parent}/output"]

    def bazel(self, *arguments, status=0):
        return run(*self.command, *arguments, cwd=self.folder, status=status)

    def skip_before_bazel_6(self):
        if "release" not in self.bazel("info", "release").stdout:
            pytest.skip("etm_optimized_binary needs Bazel 6 or later")

    def build(self, *targets):
        """The kinds of action that ran."""
        events = self.folder.parent / "actions.json"
        self.bazel("build", f"--execution_log_json_file={events}", *targets)
        lines = [line.strip(" ,") for line in events.read_text().splitlines()]
        return {json.loads(f"{{{line}}}")["mnemonic"] for line in lines if '"mnemonic"' in line}

    def take(self, name):
        Path(name).unlink(missing_ok=True)
        return shutil.copy(self.folder / "bazel-bin" / name, name)

    def record(self, *arguments):
        self.build(":app")
        recording, truth = encode("run", capture(self.take("app"), *arguments))
        shutil.copy(recording, self.folder / "my run.data")
        return truth


def find_bazel(prefix):
    """A command, and whether it is to use Bzlmod."""
    if prefix:
        program = prefix / "bin/bazel-real"
        if not program.exists():
            pytest.skip(
                f"{prefix.name} comes from conda-forge, and micromamba could not install it"
            )
        java, root = prefix / "lib/jvm", prefix / "share/bazel"
        return [program, f"--server_javabase={java}", f"--output_user_root={root}"], True
    if not BAZEL:
        pytest.skip("it starts Bazel, which only ./dev test names")
    version = re.search(r" (\d+)\.", run(BAZEL[0], "--version").stdout)
    # The offline settings of ./dev are not a user's.
    command = [word for word in BAZEL if not word.startswith("--bazelrc=")]
    return command, bool(version) and int(version[1]) >= 8


def publish_rules(source, bzlmod):
    """Makes a git repository of the rules, and gives its commit."""
    for part in ("bazel", "toolchain"):
        shutil.copytree(ROOT / part, source / part)
    (source / "profile").mkdir()
    for name in ("BUILD.bazel", "compiler_flags.bzl"):
        shutil.copy(ROOT / "profile" / name, source / "profile")
    (source / "WORKSPACE").touch()
    if bzlmod:
        shutil.copy(ROOT / "MODULE.bazel", source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ("init -b main", "add .", "commit -m rules"):
        run(*git, *step.split())
    return run(*git, "rev-parse", "HEAD").stdout.strip()


@pytest.fixture(
    scope="module", params=BZLMOD_BAZELS or [None], ids=lambda p: p.name if p else "dev"
)
def bazel(request):
    command, bzlmod = find_bazel(request.param)
    if bzlmod and not REGISTRY:
        pytest.skip("Bzlmod needs a registry of modules, and $ETMPROF_REGISTRY names none")
    return command, bzlmod


@contextmanager
def workspace_in(top, bazel, module, workspace, bazelrc, build):
    """The last four are the texts of its files. It has only one of the first two."""
    command, bzlmod = bazel
    source, folder = top / "etmprof", top / "workspace"
    names = {"source": source, "program": ETMPROF.resolve(), "top": top, "registry": REGISTRY}
    names["commit"] = publish_rules(source, bzlmod)
    if bzlmod:
        set_up = {"MODULE.bazel": module, ".bazelrc": MODULE_BAZELRC + bazelrc}
        set_up["WORKSPACE.bzlmod"] = ""  # Else Bazel 7 also downloads for a default WORKSPACE.
    else:
        set_up = {"WORKSPACE": workspace, ".bazelrc": WORKSPACE_BAZELRC + bazelrc}
    if not bzlmod or REGISTRY.startswith("file:"):
        set_up[".bazelrc"] += "build --experimental_repository_disable_download\n"
    folder.mkdir()
    for name, text in set_up.items():
        (folder / name).write_text(text.format(**names))
    (folder / "BUILD").write_text(build)
    (folder / "app.cc").write_text(PROGRAM)
    made = Workspace(command, folder)
    try:
        yield made
    finally:
        subprocess.run([*made.command, "clean", "--expunge"], cwd=folder, capture_output=True)


@pytest.fixture(scope="module")
def workspace(bazel, tmp_path_factory):
    top = tmp_path_factory.mktemp("rules")
    with workspace_in(top, bazel, MODULE, WORKSPACE, BAZELRC, BUILD) as made:
        yield made


def test_the_guide_works(bazel, tmp_path_factory, monkeypatch):
    page = ROOT / "docs/bazel.md"
    build, _, module, workspace = (
        block.replace("URL", "file://{source}").replace("COMMIT", "{commit}")
        for block in blocks_of(page, "python")
    )
    (bazelrc,) = blocks_of(page, "")
    monkeypatch.setenv("PATH", f"{ETMPROF.resolve().parent}:{os.environ['PATH']}")
    top = tmp_path_factory.mktemp("guide")
    with workspace_in(top, bazel, module, workspace, "\n" + bazelrc, build) as made:
        made.skip_before_bazel_6()
        (made.folder / "in.txt").touch()
        made.build(":app", ":app_fast")
        assert taken_branches(made.take("app_fast")) < taken_branches(made.take("app"))


def test_only_a_changed_recording_rebuilds_the_optimised_binary(workspace):
    workspace.skip_before_bazel_6()
    workspace.record()
    assert {"EtmDecode", "EtmProfile", "CppCompile", "CppLink"} <= workspace.build(":fast")
    first = Path(workspace.take("fast")).read_bytes()
    assert taken_branches("fast") < taken_branches("app")

    workspace.record()  # A new file with the same bytes.
    assert workspace.build(":fast") == set()
    workspace.record("a", "b", "c")
    assert workspace.build(":fast") >= {"EtmDecode", "EtmProfile", "CppCompile", "CppLink"}
    assert Path(workspace.take("fast")).read_bytes() != first
    workspace.record()
    workspace.build(":fast")
    assert Path(workspace.take("fast")).read_bytes() == first
    assert "-c opt" in workspace.bazel("build", "-c", "dbg", ":fast", status=1).stderr


def test_llvm_options_are_added_only_when_asked_for_and_not_given(workspace):
    workspace.skip_before_bazel_6()
    workspace.record()

    def commands(target, *options):
        return workspace.bazel("aquery", f"mnemonic(CppCompile, deps({target}))", *options).stdout

    assert "-mllvm" not in commands(":fast")
    assert "-sample-profile-inline-size=0" in commands(":tuned")
    own = commands(":tuned", "--copt=-mllvm", "--copt=-sample-profile-inline-size=1")
    assert "-sample-profile-use-profi" in own and "-sample-profile-inline-size=0" not in own


def test_llvm_options_reach_a_link_with_lto_or_it_fails(workspace):
    if not re.match(r"release ([7-9]|\d\d)", workspace.bazel("info", "release").stdout):
        pytest.skip("etm_optimized_binary with -flto needs Bazel 7.1 or later")
    workspace.record()

    def links(target, *options):
        return workspace.bazel("aquery", f"mnemonic(CppLink, deps({target}))", *options).stdout

    option = "-plugin-opt=-enable-ext-tsp-block-placement"
    assert option not in links(":tuned")
    assert option in links(":tuned", "--features=thin_lto")
    own = ["--copt=-flto=thin", "--copt=-mllvm", "--copt=-sample-profile-inline-size=1"]
    assert "-plugin-opt=-sample-profile-inline-size=1" in links(":tuned", *own)
    assert "-fprofile-sample-use=" in links(":tuned", *own)
    assert "this-link-uses-LTO" in workspace.bazel("build", ":own_lto_fast", status=1).stderr
    workspace.build(":tuned", ":told")
    assert taken_branches(workspace.take("told")) < taken_branches("app")


def test_static_functions_of_generated_sources_keep_their_names(workspace):
    workspace.skip_before_bazel_6()
    workspace.record()

    def names(program, *options):
        workspace.build(*options, f":{program}")
        return re.findall(r"_ZL5Checki\S*", run("llvm-nm-22", workspace.take(program)).stdout)

    assert names("generated") == names("generated_fast") != ["_ZL5Checki"]
    in_bazelrc = "--per_file_copt=^bazel-out/@-fno-unique-internal-linkage-names"
    assert names("unmapped", in_bazelrc) == names("unmapped_fast", in_bazelrc) == ["_ZL5Checki"]


def test_a_profile_is_for_the_binaries_unless_others_are_named(workspace):
    workspace.record()
    for target, binary in [(":profile", "app"), (":for_other", "app_next")]:
        workspace.build("--materialize_param_files", target)
        listed = workspace.folder / f"bazel-bin/{target[1:]}.afdo-2.params"  # That of --for.
        assert listed.read_text().endswith(f"/bin/{binary}\n")


def test_a_training_run_adds_to_a_fleets_list(workspace):
    workspace.record()
    workspace.build(":both")
    assert re.search(r"(?m)^_Z5Checki:\d+:2000$", Path(workspace.take("both.prof")).read_text())


def test_weights_other_formats_and_damage(workspace):
    truth = workspace.record()
    workspace.build(":thrice", ":order")
    found = autofdo(workspace.take("thrice.blist"), "--binary", "/app$")
    assert found["/target/app"] == read_truth(truth, truth, truth)["/target/app"]
    assert "_Z5Checki" in Path(workspace.take("order.order")).read_text()
    (workspace.folder / "my run.data").write_text("damaged")
    assert "not a recording" in workspace.bazel("build", ":list", status=1).stderr


def test_a_binary_that_is_not_declared_is_not_found(workspace):
    workspace.record()
    here = str(Path("app").resolve())
    recording = workspace.folder / "my run.data"
    cached = Path.home() / ".debug/.build-id"
    notes = run("llvm-readelf-22", "-n", here).stdout
    build_id = notes.split("Build ID: ")[1].split()[0]
    (cached / build_id[:2]).mkdir(parents=True)
    shutil.copy(here, cached / build_id[:2] / build_id[2:])
    assert "range" in run(ETMPROF, "dump", recording).stdout
    assert "range" not in run(ETMPROF, "dump", recording, "--hermetic").stdout
    assert "--hermetic" in workspace.bazel("aquery", "mnemonic(EtmDecode, :blind)").stdout


def test_a_program_that_is_installed_or_upgraded_later_is_noticed(workspace):
    workspace.record()
    assert "has no llvm-bolt" in workspace.bazel("build", ":bolted", status=1).stderr
    bolt = workspace.folder.parent / "later/llvm-bolt"
    bolt.parent.mkdir()
    for version in ("first", "the second"):
        bolt.write_text(f'#!/bin/sh\necho {version} >"$3"\n')
        bolt.chmod(0o755)
        assert "Bolt" in workspace.build(":bolted")
        assert Path(workspace.take("bolted")).read_text() == version + "\n"


def test_a_checked_in_profile_is_refreshed_and_goes_stale(workspace):
    workspace.record()
    workspace.bazel("run", ":update")
    workspace.bazel("test", ":fresh", ":fresh_gcov")
    (workspace.folder / "app.cc").write_text(PROGRAM.replace("Check(", "Verify("))
    assert "is stale" in workspace.bazel("test", "--test_output=all", ":fresh", status=3).stdout
    assert "is another build" in workspace.bazel("build", ":list", status=1).stderr
    workspace.record()
    workspace.bazel("run", ":update")
    workspace.bazel("test", ":fresh")
