"""LLVM profiles, against llvm-profgen on QEMU's counts and against clang."""

import re
from pathlib import Path

import pytest

from consumers import PROFILING, PROGRAM, llvm_numbers as ours, profgen, trace
from counts import read_llvm_text
from tools import CLANG, FLOWS, GCC, WORKLOAD, encode, etmprof, run


def with_calls(theirs, found, is_extra):
    """llvm-profgen's numbers, with those calls of ours that it cannot know."""
    calls = {key: n for key, n in found.items() if key not in theirs and is_extra(key[-1])}
    numbers = theirs | calls
    for line in {key[:-1] for key in calls if len(key) == 3}:
        total = sum(n for key, n in numbers.items() if key[:-1] == line)
        numbers[line] = max(numbers.get(line, 0), total)
    return numbers


def assert_equals_llvm_profgen(binary, recording, truth):
    found = ours(recording)
    imports = re.findall(r"<(\w+)@plt>:", run("llvm-objdump-22", "-dj.plt", binary).stdout)
    theirs = with_calls(profgen(binary, truth), found, set(imports).__contains__)
    # Each source file has its own code under these names, so we leave them out.
    is_other = re.compile("(?!__cxx_global_)").match
    comparable = [{key: n for key, n in p.items() if is_other(key[0])} for p in (found, theirs)]
    assert comparable[0] == comparable[1]
    return found


def compile_with(profile, *flags):
    use = f"-fprofile-sample-use={profile}"
    return run(*CLANG[:2], *PROFILING, use, *flags, "-S", "-emit-llvm", "app.cc", "-o", "-")


@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -g",
        "-O2 -gdwarf-4",
        "-O2 -gdwarf-5",
        "-O2 -gdwarf-4 -fdebug-info-for-profiling",
        "-O3 -gdwarf-5 -fdebug-info-for-profiling -no-pie",
        "-O2 -gline-tables-only -fdebug-info-for-profiling",
    ],
)
def test_equals_llvm_profgen(flags):
    assert assert_equals_llvm_profgen(Path("app"), *trace(*CLANG, *flags.split()))


def test_flow_sensitive_discriminators_equal_llvm_profgens_when_kept():
    recording, truth = trace(*CLANG, *PROFILING, "-mllvm", "-enable-fs-discriminator")
    etmprof("profile", recording, "--symdir", "symdir", "--flow-sensitive", "-o", "profile")
    text = run("llvm-profdata-22", "merge", "--sample", "--text", "profile", "-o", "-").stdout
    found = read_llvm_text(text)
    assert found == with_calls(profgen(Path("app"), truth), found, "printf".__eq__)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -g", "-O3 -g -flto=thin"])
def test_pseudo_probes_equal_llvm_profgens_but_for_calls(flags):
    recording, truth = trace(*CLANG, "-fpseudo-probe-for-profiling", *flags.split())
    found, theirs = ours(recording), profgen(Path("app"), truth)
    if "-g" not in flags:  # Then llvm-profgen misses static functions.
        found = {key: n for key, n in found.items() if key in theirs or ".__uniq." not in key[0]}
    calls = {key: n for key, n in found.items() if key not in theirs}
    assert found == theirs | calls and ("main", "!CFGChecksum") in found
    assert all(key[-1][0] in "_p" or any(key == call[:-1] for call in calls) for key in calls)
    assert [n for key, n in calls.items() if key[-1] == "_Z4Rarev"] == [10] * ("-g" in flags)


def test_equals_llvm_profgen_on_a_large_program():
    assert len(assert_equals_llvm_profgen(WORKLOAD, *encode("run", *FLOWS))) > 5000


def test_a_vectorised_loop_counts_turns_of_the_source():
    recording, _ = trace(*CLANG, *PROFILING)
    body = [n for key, n in ours(recording).items() if key[0] == "_Z3SumPKii" and key[1][0] == "2"]
    assert 980 < max(body) <= 996


@pytest.mark.parametrize("version", [4, 5])
def test_gcc_discriminators_are_plain_numbers(version):
    recording, _ = trace(*GCC, "-O0", f"-gdwarf-{version}")
    found = ours(recording)
    assert found["_Z4Rarev", "head"] == 10 and found["_Z7MeasureP5Shapei", "head"] == 1000
    # At -O0 nothing in main runs more often than its loop's test.
    lines = {key[1]: n for key, n in found.items() if key[0] == "main" and key[1][0].isdigit()}
    assert max(lines.values()) == 1001
    table = run("llvm-dwarfdump-22", "--debug-line", "app").stdout
    declared = PROGRAM.splitlines().index("int main(int argc, char**) {") + 1
    rows = re.findall(r"^0x\w+ +(\d+) +\d+ +\d+ +\d+ +([1-9]\d*)", table, re.M)
    written = {f"{int(line) - declared}.{number}" for line, number in rows if int(line) > declared}
    assert {place for place in lines if "." in place} == written != set()


@pytest.mark.parametrize("version", [4, 5])
def test_gcc_inlining_has_llvm_profgens_totals(version):
    recording, truth = trace(*GCC, "-O2", f"-gdwarf-{version}")

    def totals(numbers):
        return {key: n for key, n in numbers.items() if key[-1] in ("total", "head")}

    found = totals(ours(recording))
    assert found == totals(profgen(Path("app"), truth))
    assert any("Twice" in frame for key in found for frame in key[1:])


@pytest.mark.parametrize("format", ["llvm", "llvm-text"])
def test_clang_applies_it_and_promotes_the_indirect_call(format):
    recording, _ = trace(*CLANG, *PROFILING)
    etmprof("profile", recording, "--symdir", "symdir", "--format", format, "-o", "profile")
    result = compile_with("profile", "-Rpass=.*", "-Rpass-analysis=sample-profile")
    assert "Applied 1000 samples from profile" in result.stderr
    assert "Promote indirect call to _ZN6Square4AreaEi with count 900 out of 1000" in result.stderr
    assert re.search(r'"branch_weights", i32 900, i32 100\b', result.stdout)


def test_the_default_format_is_extbinary_with_the_same_counts():
    recording, _ = trace(*CLANG, *PROFILING)
    etmprof("profile", recording, "--symdir", "symdir", "-o", "profile")
    assert (
        "LBRProfileSection"
        in run("llvm-profdata-22", "show", "--sample", "--show-sec-info-only", "profile").stdout
    )
    text = run("llvm-profdata-22", "merge", "--sample", "--text", "profile", "-o", "-").stdout
    assert read_llvm_text(text) == ours(recording)


def test_large_counts_are_scaled_to_fit_clang():
    recording, _ = trace(*CLANG, *PROFILING)
    once = ours(recording)
    etmprof("decode", recording, "--symdir", "symdir", "--binary", "app", "-o", "list")
    etmprof("merge", "--weighted-input", f"{16**8},list", "-o", "list")

    result = etmprof("profile", "list", "--symdir", "symdir", "--format=llvm-text", "-o", "profile")
    factor = int(re.search(r"scaled down by a factor of (\d+)", result.stderr)[1])
    scaled = read_llvm_text(Path("profile").read_text())
    assert scaled == pytest.approx({key: n * 16**8 / factor for key, n in once.items()}, abs=2)
    assert 2**29 < max(n for key, n in scaled.items() if key[-1] != "total") < 2**31
    pairs = re.findall(r'"branch_weights", i32 (\d+), i32 (\d+)', compile_with("profile").stdout)
    assert any(int(a) == pytest.approx(9 * int(b), rel=1e-3) for a, b in pairs if int(b) > 1000)
