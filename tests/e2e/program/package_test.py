"""What users install, and the examples that run the installed program."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest

from consumers import PROFILING, PROGRAM, output_of, trace, write
from counts import read_autofdo, read_truth
from kernel_boot import Boot
from kernel_machine import Machine
from markdown_links import dead_links
from tools import CLANG, ETMPROF, ROOT, TRACEGEN, build, capture, encode, etmprof, run, taken_in

PACKAGE = ["/usr/bin/python3", ROOT / "packaging/package.py", ETMPROF]
FIND_PACKAGE = """
cmake_minimum_required(VERSION 3.21)
project(user NONE)
find_package(etmprof 0.1 REQUIRED)
message(STATUS "${etmprof_EXECUTABLE}")
"""


@pytest.fixture
def installed(monkeypatch):
    run(*PACKAGE, "--prefix", "my prefix")
    monkeypatch.setenv("PATH", f"{Path.cwd()}/my prefix/bin:{os.environ['PATH']}")
    return Path("my prefix")


def test_the_deb_and_the_moved_tarball_run_the_main_job(trace_loop):
    recording, truth = trace_loop()
    deb, tarball = run(*PACKAGE, "--out", "out").stdout.split()
    run("dpkg-deb", "-x", deb, "deb")
    Path("else where").mkdir()
    run("tar", "-xf", tarball, "-C", "else where", "--strip-components=1")
    for prefix in (Path("deb/usr"), Path("else where")):
        flags = ["--symdir", "symdir", "--format", "autofdo", "-o", "-"]
        text = run(prefix / "bin/etmprof", "profile", recording, *flags).stdout
        assert read_autofdo(text) == read_truth(truth)
        assert {p.name for p in prefix.glob("share/etmprof/*")} == {
            "branch_list.proto",
            "merge_fleet.py",
        }
        assert dead_links(prefix / "share/doc/etmprof") == []
        Path("CMakeLists.txt").write_text(FIND_PACKAGE)
        found = run("cmake", "-B", prefix / "build", f"-DCMAKE_PREFIX_PATH={prefix.resolve()}")
        assert f"{prefix.resolve()}/bin/etmprof" in found.stdout

    loaded = dict(re.findall(r"(\S+) => (.+) \(", run("ldd", "else where/bin/etmprof").stdout))
    system = {name.split(".")[0] for name, path in loaded.items() if "else where" not in path}
    assert system == {"libc", "libm", "libgcc_s", "libstdc++"}
    # Debian's own tool finds the same packages.
    Path("debian").mkdir()
    Path("debian/control").touch()
    theirs = run("dpkg-shlibdeps", "-O", "deb/usr/bin/etmprof").stdout.split("=", 1)[1]
    ours = run("dpkg-deb", "-f", deb, "Depends").stdout
    assert {row.split()[0] for row in ours.split(",")} == {
        row.split()[0] for row in theirs.split(",")
    }


def test_the_manual_page_and_completion_know_the_commands(installed):
    page = gzip.decompress((installed / "share/man/man1/etmprof.1.gz").read_bytes()).decode()
    assert ".SS merge" in page and r"\-\-weighted\-input" in page

    def complete(*words):
        script = 'source "$0"; COMP_WORDS=(etmprof "$@") COMP_CWORD=$#; _etmprof etmprof'
        file = installed / "share/bash-completion/completions/etmprof"
        return run("bash", "-c", script + '; echo "${COMPREPLY[@]}"', file, *words).stdout.split()

    assert complete("me") == ["merge"]
    assert complete("merge", "--norm") == ["--normalize"]
    assert complete("profile", "--format", "pro") == ["profgen", "propeller"]


def test_the_installed_manual_has_every_page_and_no_dead_link(installed):
    manual = installed / "share/doc/etmprof"
    pages = {page.relative_to(manual) for page in manual.rglob("*.md")}
    assert pages == {page.relative_to(ROOT) for page in ROOT.rglob("*.md")}
    assert dead_links(manual) == []
    assert os.access(manual / "examples/android/recipe.sh", os.X_OK)


def test_check_weighs_the_functions_that_are_gone():
    trace(*CLANG, *PROFILING)
    write("llvm-text")
    assert "100.0%" in etmprof("check", "profile", "app").stdout
    build("app", PROGRAM.replace("Twice", "Double"), *CLANG, *PROFILING)  # It is always inlined.
    text = Path("profile").read_text()
    inlined = re.findall(r"(?m)^ +[\d.]+: \S*Twice\S*:(\d+)$", text)
    share = sum(map(int, inlined)) / sum(map(int, re.findall(r"(?m)^\S+:(\d+):\d+$", text)))
    result = etmprof("check", "profile", "app", "--fail-under", "0.99", status=1)
    assert f"{share:.1%}  Twice(int)" in result.stdout and "is stale" in result.stderr
    run("llvm-strip-22", "-g", "app", "-o", "bare")
    assert "no debug info" in etmprof("check", "profile", "bare", status=1).stderr
    assert "LLVM sample profile" in etmprof("check", "app.cc", "app", status=1).stderr


def test_check_knows_functions_that_are_left_only_as_probes():
    source = (ROOT / "examples/router.cc").read_text()
    build("app", source, *CLANG, "-O2", "-g", "-fpseudo-probe-for-profiling")
    encode("app", capture("app", 3))
    etmprof("profile", "app.data", "--symdir", "symdir", "--binary", "/app$", "-o", "profile")
    assert "100.0%" in etmprof("check", "profile", "app").stdout


def test_the_make_example(installed):
    shutil.copy(ROOT / "examples/router.cc", ".")
    make = [
        "make",
        "-f",
        ROOT / "examples/make/Makefile",
        "SOURCE=router.cc",
        f"TRACEGEN={TRACEGEN}",
    ]
    run(*make)
    run(*make, "--question")
    programs = ["build/router", "build/router-bolted"]
    assert output_of(programs[0], 3) == output_of(programs[1], 3)
    before, after = (taken_in(Path(p).name, capture(p, 3)) for p in programs)
    assert after < before / 2


def test_the_android_recipe_but_for_its_device(installed, monkeypatch):
    monkeypatch.setenv("CXX", " ".join(CLANG))
    recipe = ROOT / "examples/android/recipe.sh"
    run(recipe, "build")
    shutil.copy("symbols/librouter.so", ".")
    build("app", "", *CLANG, "librouter.so", "-Wl,-rpath,$ORIGIN")  # The library has main().
    expected = output_of("app")
    encode("perf", capture("app"))
    run(recipe, "profile")
    run(recipe, "rebuild")
    before = taken_in("librouter.so", Path("app.flow"))
    shutil.copy("optimized/librouter.so", ".")
    after = taken_in("librouter.so", capture("app"))
    assert output_of("app") == expected and after < before


KERNEL_MAKEFILE = """
all:
\tclang-22 --target=aarch64-linux-gnu -O2 -g -c {source} -Rpass-analysis=sample-profile \\
\t  $(addprefix -fprofile-sample-use=,$(CLANG_AUTOFDO_PROFILE))
olddefconfig:
"""


def test_the_kernel_recipe_but_for_its_device(installed):
    Path("Makefile").write_text(
        KERNEL_MAKEFILE.format(source=ROOT / "tests/support/kernel/kernel.c")
    )
    Path("scripts").mkdir()
    Path("scripts/config").symlink_to("/bin/true")
    recipe = ROOT / "examples/kernel/recipe.sh"
    assert "Applied" not in run(recipe, "build").stderr
    Boot(Machine(), rate=0.05).write("recording")
    run(recipe, "profile")
    assert "samples from profile" in run(recipe, "rebuild").stderr
