"""`etmprof flags`, the hints and the warnings, against the compilers themselves."""

import re
import shlex
from pathlib import Path

import pytest

from consumers import (
    PROFILING,
    PROGRAM,
    advice,
    advised_flags,
    symbols_in_order,
    taken_branches,
    trace,
    write,
)
from counts import read_llvm_text
from tools import CLANG, GCC, etmprof, run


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
    assert "warning" not in messages and advised_flags(messages, compiler) == use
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
        ("rustc 1.97.0", "-Zdebug-info-for-profiling", "-Zdebuginfo-for-profiling"),
        ("rustc 1.98.0", "-Zdebuginfo-for-profiling", "-Zdebug-info-for-profiling"),
    ],
)
def test_other_compilers_get_only_what_they_take(says, wanted, unwanted):
    given = flags(impostor(says))
    assert wanted in given and unwanted not in given


@pytest.mark.parametrize("minor, kind", [(99, "-Z"), (100, "-C")])
def test_rustc_takes_a_profile_by_the_flag_of_its_version(minor, kind):
    """As Linux's scripts/Makefile.autofdo has it."""
    Path("app.prof").write_text("main:1000:10\n 1: 1000\n")
    given = flags(impostor(f"rustc 1.{minor}.0"), "app.prof")
    assert [flag[:2] for flag in given if "profile-sample-use=" in flag] == [kind]


@pytest.mark.parametrize("hashing", [[], ["--md5"]], ids=["names", "md5"])
@pytest.mark.parametrize(
    "symbol, is_v0",
    [
        ("_ZN3app4main17h0123456789abcdefE", False),
        ("_RNvCs1234_7___rustc12___rust_alloc", False),
        ("_RNvNtCs1234_3app5store4open", True),
    ],
)
def test_rustc_is_asked_for_the_mangling_that_the_profile_has(symbol, is_v0, hashing):
    source = f'void f() asm("{symbol}"); void f() {{}} int main() {{ f(); }}'
    trace(*CLANG, "-g", source=source)
    write("llvm", *hashing)
    assert ("-Csymbol-mangling-version=v0" in flags(impostor("rustc 1.94.0"), "profile")) == is_v0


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
    assert "needs --format gcov" in write("llvm")


def test_a_profile_of_another_compiler_is_refused():
    trace(*GCC, "-O2", "-g")
    messages = write("llvm", output="for-llvm")
    assert "needs --format gcov" in messages and not advice(messages)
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
        assert words in result.stderr
    for compiler in CLANG, GCC:
        run(*compiler, *result.stdout.split(), "-c", "app.cc", status=1)
    assert etmprof("flags", "--compilr", "cc", status=2).stdout == result.stdout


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


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
@pytest.mark.parametrize("linker", ["lld", "bfd"])
def test_the_options_reach_a_linker_that_generates_the_code(lto, linker):
    trace(*CLANG, "-O2", *flags(CLANG))
    write("llvm")
    plain = [*CLANG[:2], f"-fuse-ld={linker}", "-O2"]
    use = flags([*plain, lto], "profile")
    options = {flag for before, flag in zip(use, use[1:]) if before == "-mllvm"}
    assert "-enable-ext-tsp-block-placement" in options
    link = run(*plain, lto, *use, "-Werror", "-v", "app.cc", "-o", "better").stderr.splitlines()[-1]
    options.remove("-pgo-cold-func-opt=minsize")  # It acts before the link.
    assert options <= set(re.findall(r"-plugin-opt=(\S+)", link))
    assert taken_branches("better") < taken_branches("app")


def test_a_link_with_lto_fails_if_flags_was_not_told():
    trace(*CLANG, "-O2", *flags(CLANG))
    write("llvm")
    command = [*CLANG[:2], "-O2", "-Werror", *flags(CLANG[:2], "profile"), "app.cc"]
    assert not run(*command).stderr
    assert "give-etmprof-flags-the-whole-command" in run(*command, "-flto", status=1).stderr


def test_an_order_keeps_static_names_alone_and_with_a_profile():
    source = PROGRAM.replace("[[gnu::noinline]] ", "[[gnu::noinline]] static ")
    trace(*CLANG, "-O2", *flags(CLANG), source=source)
    write("symbol-order", output="order")
    write("llvm")
    order = Path("order").read_text().split()
    assert sum(".__uniq." in name for name in order) == 4
    for files in ["order"], ["order", "profile"]:
        assert not run(*CLANG, "-O2", *flags(CLANG, *files), "app.cc", "-o", "better").stderr
        assert [name for name in symbols_in_order("better") if name in order] == order
    assert "takes one" in etmprof("flags", "order", "order", "--compiler", GCC[0], status=1).stderr
