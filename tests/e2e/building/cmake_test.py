"""The CMake module as it is installed, with cross compilers and simulated trace."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from consumers import output_of, symbols_in_order
from tools import ETMPROF, GCC, ROOT, capture, encode, etmprof, run, taken_in

CROSS = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
CLANG = [
    f"-DCMAKE_{language}_{setting}"
    for language, compiler in [("C", "clang-22"), ("CXX", "clang++-22"), ("ASM", "clang-22")]
    for setting in (f"COMPILER={compiler}", "COMPILER_TARGET=aarch64-linux-gnu", "FLAGS=-Werror")
]
LLD = [f"-DCMAKE_{kind}_LINKER_FLAGS=-fuse-ld=lld" for kind in ("EXE", "SHARED")]
TOOLCHAINS = {
    "clang-gnu-ld": CLANG,
    "clang-thin-lto": [*CLANG, *LLD, "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"],
    "gcc": [f"-DCMAKE_CXX_COMPILER={GCC[0]}"],
}


@pytest.fixture(autouse=True)
def installed(own_folder, monkeypatch):
    run("/usr/bin/python3", ROOT / "packaging/package.py", ETMPROF, "--prefix", "my prefix")
    monkeypatch.setenv("PATH", f"{Path.cwd()}/my prefix/bin:{os.environ['PATH']}")


def configure(source, folder, *settings, status=0):
    always = [*CROSS, "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    result = run("cmake", "-S", source, "-B", folder, *always, *settings, status=status)
    return " ".join(result.stderr.split())


def make(source, folder, *settings):
    configure(source, folder, *settings)
    run("cmake", "--build", folder)


def compiled_again(folder):
    return run("cmake", "--build", folder).stdout.count("Building ")


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_the_example_gains_in_its_library_in_another_checkout(toolchain):
    for checkout in ("first", "the second"):
        shutil.copytree(ROOT / "examples/cmake", checkout)
    make("first", "first/build", *TOOLCHAINS[toolchain])

    def write_profile(seed):
        recording, _ = encode("run", capture("first/build/router", seed))
        format = "gcov" if toolchain == "gcc" else "llvm"
        etmprof("profile", recording, "--for=first/build", "--format", format, "-o", "my profile")

    write_profile(1)
    make("the second", "fast build", *TOOLCHAINS[toolchain], "-DPROFILE=my profile")
    programs = ["first/build/router", "fast build/router"]
    assert output_of(programs[0], 3) == output_of(programs[1], 3)
    before, after = (taken_in("librouting.so", capture(program, 3)) for program in programs)
    assert after < 0.7 * before
    etmprof("check", "my profile", "fast build", "--fail-under", "0.99")

    write_profile(1)
    assert compiled_again("fast build") == 0
    write_profile(2)
    assert compiled_again("fast build") == 3


@pytest.mark.parametrize("toolchain", ["clang-thin-lto", "gcc"])
def test_one_build_trains_and_optimises(toolchain):
    make(ROOT / "examples/cmake", "my build", *TOOLCHAINS[toolchain], "-DTRAIN=ON")
    programs = ["my build/router", "my build/fast.build/router"]
    assert output_of(programs[0], 3) == output_of(programs[1], 3)
    before, after = (taken_in("librouting.so", capture(program, 3)) for program in programs)
    assert after < 0.7 * before
    assert not re.search("Training|Building ", run("cmake", "--build", "my build").stdout)


PROJECT = """
cmake_minimum_required(VERSION 3.13)
project(user C CXX ASM)
add_subdirectory(program)
add_subdirectory(libraries)
target_link_libraries(app PRIVATE my::front)
"""
PROGRAM = """
find_package(etmprof REQUIRED)
configure_file(main.in main.cc COPYONLY)
add_executable(app ${CMAKE_CURRENT_BINARY_DIR}/main.cc empty.S $<TARGET_OBJECTS:objects>)
target_link_options(app PRIVATE $<$<CONFIG:Release>:${LTO}>)
etmprof_optimize(app PROFILE "${PROFILE}" ORDER "${ORDER}")
"""
LIBRARIES = """
add_library(objects OBJECT objects.c)
add_library(shared SHARED shared.c)
add_library(private STATIC private.c)
add_library(archive STATIC archive.c)
add_library(unrelated STATIC unrelated.c)
add_library(system INTERFACE IMPORTED GLOBAL)
add_library(front INTERFACE)
add_library(my::front ALIAS front)
target_link_libraries(front INTERFACE $<BUILD_INTERFACE:archive> system m)
target_link_libraries(archive PRIVATE shared)
target_link_libraries(shared PRIVATE private)
if(SECOND)
  add_library(second SHARED second.c)
  target_link_libraries(second PRIVATE private)
  etmprof_optimize(second PROFILE ${SECOND})
endif()
"""
MAIN = """
extern "C" int archive(), objects();
[[gnu::noinline]] static int Local() { return archive() + objects(); }
int main() { return Local() - 2; }
"""


def project(folder):
    files = {
        "CMakeLists.txt": PROJECT,
        "program/CMakeLists.txt": PROGRAM,
        "program/main.in": MAIN,
        "program/empty.S": '.section .note.GNU-stack,"",@progbits\n',
        "program/one.prof": "main:1:1\n 1: 1\n !CFGChecksum: 1\n",
        "program/two.prof": "main:2:2\n 1: 2\n !CFGChecksum: 1\n",
        "program/order": "archive\nmain\nobjects\n",
        "libraries/CMakeLists.txt": LIBRARIES,
    }
    for name in ("objects", "shared", "private", "archive", "unrelated", "second"):
        files[f"libraries/{name}.c"] = f"int {name}(void) {{ return 1; }}\n"
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return folder


def sources_with(flag, folder):
    commands = json.loads(Path(folder, "compile_commands.json").read_text())
    return {Path(entry["file"]).stem for entry in commands if flag in entry["command"]}


def test_every_linked_library_is_reached_and_names_outlast_the_folders():
    make(project("one"), "one/build", *CLANG)
    Path("link").symlink_to(project("the other"))
    make("link", "else where", *CLANG, "-DPROFILE=one.prof", "-DORDER=order")
    reached = {"main", "objects", "archive", "shared", "private"}
    assert sources_with("-fpseudo-probe-for-profiling", "one/build") == reached
    assert sources_with("-fprofile-sample-use", "else where") == reached

    first, second = (symbols_in_order(f"{b}/program/app") for b in ("one/build", "else where"))
    (local,) = [name for name in first if "Local" in name]
    assert ".__uniq." in local and local in second
    order = ["archive", "main", "objects"]
    assert [name for name in second if name in order] == order
    comment = run("llvm-readelf-22", "-p.comment", "else where/libraries/libshared.so").stdout
    assert "LLD" not in comment  # An order would have brought lld.


def test_llvm_options_reach_only_the_link_that_uses_lto():
    make(project("source"), "build", *CLANG, "-DPROFILE=one.prof", "-DLTO=-v;-flto=thin")
    Path("build/program/app").unlink()
    link = run("cmake", "--build", "build").stderr
    assert "-plugin-opt=-enable-ext-tsp-block-placement" in link
    assert re.search(r"-plugin-opt=sample-profile=\S*/source/program/one.prof", link)


def test_a_missing_unfit_or_second_profile_is_an_error():
    def error(*settings, status=1):
        return configure(project("source"), "build", *CLANG, *settings, status=status)

    assert re.search("there is no file .*/program/typo", error("-DPROFILE=typo"))
    assert "etmprof flags failed: error: " in error("-DPROFILE=main.in")
    error("-DPROFILE=one.prof", "-DSECOND=../program/one.prof", status=0)
    message = error("-DSECOND=../program/two.prof")
    assert re.search("private is built once.*one.prof for app.*two.prof for second", message)
