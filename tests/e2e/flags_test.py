"""`etmprof flags`, the hints and the warnings, against the compilers themselves."""

import re
import shlex
from pathlib import Path

import pytest

from consumers import PROFILING, PROGRAM, advice, taken_branches, trace, write
from counts import read_llvm_text
from tools import CLANG, GCC, ROOT, etmprof, run


def flags(compiler, *profile):
    (line,) = etmprof("flags", *profile, "--compiler", shlex.join(compiler)).stdout.splitlines()
    return shlex.split(line)


def impostor(says):
    Path("cc").write_text(f"#!/bin/sh\necho {shlex.quote(says)}\n")
    Path("cc").chmod(0o755)
    return ["./cc"]


@pytest.mark.parametrize(
    "compiler, format",
    [(["clang++-19", *CLANG[1:]], "llvm"), (CLANG, "llvm"), (CLANG, "llvm-text"), (GCC, "gcov")],
    ids=["19", "22", "text", "gcc"],
)
def test_the_flags_are_all_that_both_builds_need(compiler, format):
    compiler = [word for word in compiler if "build-id" not in word]
    trace(*compiler, "-O2", *flags(compiler))
    assert "Build ID" in run("llvm-readelf-22", "-n", "app").stdout
    messages = write(format, output="it's my profile")
    use = flags(compiler, "it's my profile")
    assert "warning" not in messages and shlex.split(advice(messages)[0])[-len(use) :] == use
    compile_only = [word for word in compiler if not word.startswith(("-fuse-ld", "-nostdlib"))]
    assert not run(*compile_only, "-O2", "-Werror", *use, "-c", "app.cc").stderr
    assert not run(*compiler, "-Werror", *use, "app.o", "-o", "better").stderr
    assert taken_branches("better") < taken_branches("app")


@pytest.mark.parametrize("format", ["llvm", "llvm-text"])
def test_unique_names_in_the_profile_are_asked_for(format):
    source = PROGRAM.replace("[[gnu::noinline]] void Check", "[[gnu::noinline]] static void Check")
    trace(*CLANG, *PROFILING, "-funique-internal-linkage-names", source=source)
    write(format)
    remarks = ["-O2", "-Rpass-analysis=sample-profile", "-c", "app.cc"]
    assert "Applied 990 samples" in run(*CLANG[:2], *flags(CLANG, "profile"), *remarks).stderr


@pytest.mark.parametrize(
    "says, wanted, unwanted",
    [
        ("Ubuntu clang version 12.0.1", "-Qunused-arguments", "-mllvm"),
        ("Android (1, +pgo) clang version 21.0.0", "-g", "-pick-merged-source-locations"),
        ("rustc 1.94.0 (4a4ef493e 2026-03-02)", "-Zdebug-info-for-profiling", "-mllvm"),
    ],
)
def test_other_compilers_get_only_what_they_take(says, wanted, unwanted):
    given = flags(impostor(says))
    assert wanted in given and unwanted not in given


@pytest.mark.parametrize("target", ["armv7a-linux-androideabi21", "thumbv7-linux-gnueabihf"])
def test_the_flags_suit_32_bit_arm(target):
    compiler = [CLANG[0], f"--target={target}"]
    Path("app.cc").write_text("void G(); int F(int x) { if (x) G(); return x; }")
    assert "-fdebug-info-for-profiling" in flags(compiler)
    assert not run(*compiler, "-O2", *flags(compiler), "-c", "app.cc").stderr


def test_an_order_is_recognised_and_its_path_may_have_a_comma():
    Path("a,b").write_text("main\n_Z5Checki\n")
    Path("app.cc").write_text(PROGRAM)
    run(*CLANG, "-O2", *flags(CLANG, "a,b"), "app.cc", "-o", "app")
    names = run("llvm-nm-22", "-n", "-j", "app").stdout.split()
    assert names.index("main") + 1 == names.index("_Z5Checki")


@pytest.mark.parametrize("format", ["llvm", "llvm-text"])
def test_a_flow_sensitive_profile_is_recognised(format):
    trace(*CLANG, *PROFILING, "-mllvm", "-enable-fs-discriminator")
    write(format, "--flow-sensitive")
    use = flags(CLANG, "profile")
    assert "-improved-fs-discriminator" in use
    remarks = ["-O2", "-Rpass-analysis=sample-profile", "-c", "app.cc"]
    assert "Applied 990 samples" in run(*CLANG[:2], *use, *remarks).stderr


def test_gcc_is_known_whatever_its_options_name():
    trace(*GCC, "-O2", "-g", "-frandom-seed=clang")
    assert advice(write("symbol-order"))[0].startswith("gcc ")


def test_a_profile_of_another_compiler_is_refused():
    trace(*GCC, "-O2", "-g")
    messages = write("llvm", output="for-llvm")
    assert "needs --format gcov" in messages and not advice(messages)
    assert advice(write("symbol-order"))[0].startswith("gcc ")
    write("gcov", "--gcc-version=16", output="for-16")
    Path("empty").touch()
    for profile, compiler, words in [
        ("for-llvm", GCC[0], "for-llvm: is for LLVM"),
        ("for-16", CLANG[0], "for-16: is for GCC"),
        ("for-16", GCC[0], "--gcc-version 12"),
        ("app.cc", CLANG[0], "app.cc: cannot be read"),
        ("empty", CLANG[0], "empty: "),
        ("absent", CLANG[0], "absent: "),
        ("for-llvm", "true", "names no version of clang"),
        ("for-llvm", "./absent", "cannot be started"),
    ]:
        result = etmprof("flags", profile, "--compiler", compiler, status=1)
        assert words in result.stderr and not result.stdout


MERGED = """volatile int sink;
[[gnu::noinline]] int Target(int x) { return sink = x; }
int (*volatile first)(int) = Target, (*volatile second)(int) = Target;
[[gnu::noinline]] void Either(int i) {
  if (i % 3) {
    sink = 1;
    sink = first(i);
  } else {
    sink = 2;
    sink = 3;
    sink = first(i);
  }
}
int main() {
  for (int i = 0; i < 750; ++i) Either(i);
  for (int i = 0; i < 250; ++i) second(i);
}"""
ONE_LINE = """volatile int sink;
int main() { for (int i = 0; i < 999; ++i) if (i % 7) sink = i; else sink = sink * 3; }"""
NAMESAKE = """extern volatile int sink;
[[gnu::noinline]] static void Work() { for (int i = 0; i < 999; ++i) sink = i; }
"""


@pytest.mark.parametrize(
    "source, built, words",
    [
        (MERGED, PROFILING, "75% of the indirect calls"),
        (ONE_LINE, ["-O1", "-g"], "100% of what ran is on lines"),
        (
            NAMESAKE + "void Other(); int main() { Work(); Other(); }",
            [*PROFILING, "other.cc"],
            "100% of what ran is in static functions",
        ),
    ],
    ids=["merged", "discriminators", "namesakes"],
)
def test_a_wasteful_build_is_named_and_the_flag_mends_it(source, built, words):
    Path("other.cc").write_text(f"volatile int sink;\n{NAMESAKE}void Other() {{ Work(); }}")
    trace(*CLANG, *built, source=source)
    (warning,) = (line for line in write("llvm").splitlines() if "warning" in line)
    assert words in warning
    trace(*CLANG, *built, *re.search(r"Add ((?:-\S+ )+)", warning)[1].split(), source=source)
    assert "warning" not in write("llvm")


def test_the_copies_of_a_flow_sensitive_line_are_not_summed():
    trace(*CLANG, *PROFILING, "-mllvm", "-enable-fs-discriminator")
    assert "--flow-sensitive" in write("llvm-text")
    numbers = read_llvm_text(Path("profile").read_text())
    lines = {key[1]: n for key, n in numbers.items() if key[0] == "_Z5Checki" and len(key) == 2}
    assert lines["1"] == 1000 and lines["2"] == 990
    assert all(
        int(part.split(".")[1]) < 256
        for key in numbers
        for part in key
        if re.fullmatch(r"\d+\.\d+", part)
    )


@pytest.mark.parametrize(
    "compiler",
    ["clang-14", "clang-18", "clang-19", "clang-20", "clang-21", "clang-22", "gcc-12", "gcc-16"],
)
def test_the_bazel_rules_have_the_same_flags(compiler):
    rules = {}
    exec((ROOT / "bazel/rules/flags.bzl").read_text(), rules)
    family, version = compiler.split("-")
    if family == "gcc":
        command = impostor(f"gcc (GCC) {version}.1.0\nFree Software Foundation")
        Path("profile").write_bytes(b"adcg" + bytes([2 + (version == "16"), 0, 0, 0]))
    else:
        command = impostor(f"clang version {version}.1.0")
        Path("profile").write_text("f:1:1\n 1: 1\n !CFGChecksum: 1\n")
    tracing = rules["etm_tracing_flags"](compiler)
    assert tracing == flags(command)
    assert "-fpseudo-probe-for-profiling" not in rules["etm_tracing_flags"](compiler, probes=False)
    using = {
        flag for flag in flags(command, "profile") if not flag.endswith(("=profile", "-profiling"))
    }
    assert set(rules["optimizing_flags"](compiler)) - set(tracing) == using - set(tracing)
