"""BOLT 19 and 22 take the profile, and what they make of it runs."""

import re
from pathlib import Path

import pytest

from consumers import PROFILING, follow, output_of, taken_branches, trace, write
from tools import CLANG, FLOWS, WORKLOAD, encode, etmprof, fails, run


def optimise_workload(version, *machine):
    recording, _ = encode("run", *machine, *FLOWS)
    flags = ["--binary", "workload", "--format", "bolt", "--bolt-version", version]
    result = etmprof("profile", recording, "--symdir", "symdir", *flags, "-o", "my profile")
    log = follow(result.stderr, version)
    mismatches = re.search(r"mismatching disassembled function contents: (\d+)(?: .(.*)%)?", log)
    # BOLT 19 gives up on two functions with jump tables, and counts their ranges as mismatches.
    assert mismatches[1] == "0" or (version == 19 and float(mismatches[2]) < 1)
    Path("workload").write_bytes(WORKLOAD.read_bytes())
    Path("workload").chmod(0o755)
    assert output_of("app.bolt", 7, 12) == output_of("workload", 7, 12)
    assert int(re.search(r"(\d+) out of \d+ functions in the binary .* profile", log)[1]) > 100
    return log


def quality(log):
    line = re.search(r"profile quality metrics .*", log)[0]
    names = ("discontinuity", "call graph flow conservation gap", "CFG flow conservation gap")
    return [float(re.search(name + r" ([\d.]+)%", line)[1]) for name in names]


def test_bolt_22_finds_the_flow_balanced_despite_exceptions_and_indirect_jumps():
    assert max(quality(optimise_workload(22))) < 1


def test_bolt_19_takes_its_own_records():
    optimise_workload(19)


@pytest.mark.parametrize("version", [19, 22])
def test_a_lossy_recording(version):
    optimise_workload(version, "--overflow", 3000, "--wrapped", "--chunk-bytes", 32768)


@pytest.mark.parametrize("version", [19, 22])
def test_the_result_takes_fewer_branches(version):
    trace(*CLANG, *PROFILING, "-Wl,--emit-relocs")
    follow(write("bolt", "--bolt-version", version), version)
    # Of Check's 1000 calls, the plain build sends at least 990 over a block that hardly runs.
    assert taken_branches("app.bolt") <= taken_branches("app") - 980


def test_what_the_binary_lacks_is_named():
    trace(*CLANG, "-O2")
    messages = write("bolt")
    assert "-Wl,--emit-relocs" in messages
    follow(messages, 22)
    assert taken_branches("app.bolt") > 0
    run("llvm-strip-22", "symdir/target/app")
    assert "unstripped" in write("bolt") and "unstripped" in write("profgen")


def test_one_file_holds_one_binary():
    trace(*CLANG, "-O2")
    error = fails("profile", "app.data", "--symdir=symdir", "--format=profgen")
    assert "/target/app" in error and "libc.so.6" in error and "-o DIR/" in error


def test_functions_with_jump_tables_are_pointed_out():
    cases = "".join(f"case {n}: sink = sink * {n + 2}; sink = i; break;" for n in range(16))
    loop = f"for (int i = 0; i < 9999; ++i) switch (i % 16) {{ {cases} }}"
    source = f"volatile int sink; int main() {{ {loop} }}"
    trace(*CLANG, "-O1", "-Wl,--emit-relocs", source=source)
    messages = write("bolt")
    assert "100% of what ran is in functions with jump tables" in messages
    assert "could not be optimized" in follow(messages, 22)
    trace(*CLANG, "-O1", "-fno-jump-tables", source=source)
    assert "jump tables" not in write("bolt")
