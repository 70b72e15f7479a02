"""Propeller's files, lld's symbol order and llvm-profgen's input, with the tools that read them."""

import shlex
from pathlib import Path

import pytest

from consumers import PROFILING, advice, advised_flags, llvm_numbers, output_of, symbols_in_order
from consumers import taken_branches, trace, write
from counts import read_llvm_text
from tools import CLANG, FLOWS, ROOT, build, capture, encode, etmprof, fails, run

MAPPED = ["-O2", "-ffunction-sections", "-fbasic-block-address-map"]


def in_this_order(names, program):
    return [name for name in symbols_in_order(program) if name in names] == names


@pytest.mark.parametrize("version", [19, 22])
def test_propeller(version):
    clang = [f"clang++-{version}", CLANG[1], "--ld-path=/usr/bin/ld.lld-22"]
    trace(*clang, *MAPPED, "-Wl,--build-id")
    run(*clang, "-O2", *advised_flags(write("propeller"), clang), "app.cc", "-o", "better")
    order = [name for name in Path("profile.order").read_text().split() if name[:2] == "_Z"]
    assert len(order) == 6 and in_this_order([*order, "_Z5Checki.cold"], "better")
    assert taken_branches("better") <= taken_branches("app") - 980


def test_propeller_with_lto():
    trace(*CLANG, *MAPPED, "-flto=thin", "-Wl,--lto-basic-block-address-map")
    clang = [*CLANG, "-O2", "-flto=thin"]
    run(*clang, *advised_flags(write("propeller"), clang), "app.cc", "-o", "better")
    assert taken_branches("better") <= taken_branches("app") - 980


def test_propeller_on_a_program_with_exceptions_and_jump_tables():
    compiler = [*CLANG, "-std=c++17", "-w", "-DRULES=16", ROOT / "tests/tracegen/workload.cc"]
    run(*compiler, *MAPPED, "-o", "app")
    encode("app", capture("app", 1, 12))
    run(*compiler, "-O2", *advised_flags(write("propeller")), "-o", "better")
    assert output_of("better", 2, 12) == output_of("app", 2, 12)
    assert sum(name.endswith(".cold") for name in symbols_in_order("better")) > 20


def test_propeller_leaves_out_static_functions_that_share_a_name():
    helper = "volatile int {0}; [[gnu::noinline]] static void Help() {{ {0} = 1; }}\n"
    build("b", helper.format("b") + "void B() { Help(); }", *CLANG[:2], *MAPPED, "-c")
    trace(*CLANG, *MAPPED, "b", source=helper.format("a") + "void B(); int main() { Help(); B(); }")
    assert "-funique-internal-linkage-names" in write("propeller")
    assert "Help" not in Path("profile").read_text() and "f main" in Path("profile").read_text()


def test_propeller_says_that_clang_fails_on_probes():
    probes = "-fpseudo-probe-for-profiling"
    trace(*CLANG, *MAPPED, probes)
    messages = write("propeller")
    assert f"in place of {probes}" in messages
    again = [*CLANG, "-O2", probes, *advised_flags(messages), "app.cc"]
    assert "expression is not absolute" in run(*again, status=1).stderr


def test_a_missing_address_map_is_named():
    trace(*CLANG, "-O2")
    error = fails("profile", "app.data", "--symdir=symdir", "--binary=/app$", "--format=propeller")
    assert "-fbasic-block-address-map" in error


def test_symbol_order_puts_what_ran_first_and_callers_beside_callees():
    trace(*CLANG, "-O2")
    run(*CLANG, "-O2", *advised_flags(write("symbol-order")), "app.cc", "-o", "better")
    order = [name for name in Path("profile").read_text().split() if name[:2] == "_Z"]
    assert "_Z5Neverv" not in order and in_this_order([*order, "_Z5Neverv"], "better")
    assert not in_this_order([*order, "_Z5Neverv"], "app")
    assert abs(order.index("_Z7MeasureP5Shapei") - order.index("_ZN6Square4AreaEi")) == 1
    assert taken_branches("better") == taken_branches("app")


@pytest.mark.parametrize("linkage", ["-pie", "-no-pie"])
def test_llvm_profgen_reads_its_input_and_clang_applies_the_result(linkage):
    trace(*CLANG, *PROFILING, linkage)
    _, *flags = shlex.split(advice(write("profgen"))[0])
    run("llvm-profgen-22", *flags, "--format=text")
    ours = {key: n for key, n in llvm_numbers("app.data").items() if key[-1] != "printf"}
    assert read_llvm_text(Path("app.afdo").read_text()) == ours
    run(*CLANG, *PROFILING, linkage, "-fprofile-sample-use=app.afdo", "app.cc", "-o", "better")
    assert taken_branches("better") < taken_branches("app")


def test_a_folder_gets_a_file_for_each_binary_that_has_what_it_takes():
    recording, _ = encode("run", FLOWS[0])
    result = etmprof("profile", recording, "--symdir=symdir", "--format=symbol-order", "-o", "out/")
    assert [path.name for path in Path("out").iterdir()] == ["workload.order"]
    assert "libc.so.6" in result.stderr and "no symbol table" in result.stderr
