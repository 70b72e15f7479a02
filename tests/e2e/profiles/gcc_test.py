"""GCC applies the profile, and what it makes of it runs."""

import re
from pathlib import Path

import pytest

from consumers import RESULT, advised_flags, llvm_numbers, output_of, taken_branches, trace, write
from tools import GCC, from_conda_forge, run


@pytest.fixture(params=[12, 15])
def gcc(request):
    if request.param == 12:
        return GCC
    return [from_conda_forge("ETMPROF_GCC", "bin/aarch64-conda-linux-gnu-g++"), "-Wl,--build-id"]


def test_gcc_applies_it_and_promotes_the_indirect_call(gcc, request):
    trace(*gcc, "-O2", "-g")
    messages = write("gcov")
    assert f"It is for GCC {request.node.callspec.params['gcc']}" in messages
    dumps = ["-fdump-ipa-afdo-details-blocks=dump", "-fopt-info-optimized"]
    result = run(*gcc, "-O2", *advised_flags(messages, gcc), *dumps, "app.cc", "-o", "better")
    assert "warning" not in result.stderr
    counts = set(re.findall(r"count (\d+) \(auto FDO", Path("dump").read_text()))
    assert {"1000", "100", "10"} <= counts
    assert re.search(r"Indirect call -> direct call .* => Area", result.stderr)
    assert output_of("better") == RESULT
    assert taken_branches("better") < taken_branches("app")


def test_gcc_12_gets_the_largest_count_of_a_line():
    """It keeps a line's last record, which here would be that of the rare call."""
    source = """volatile int sink;
    [[gnu::noinline]] void Rare() { sink = 1; }
    [[gnu::noinline]] void Step(int i) {
      sink = i; if (i % 100 == 0) Rare();
    }
    int main() { for (int i = 0; i < 700; ++i) Step(i); }"""
    trace(*GCC, "-O0", "-g", source=source)
    run(
        *GCC,
        "-O2",
        *advised_flags(write("gcov"), GCC),
        "-fdump-ipa-afdo-details-blocks=dump",
        "-c",
        "app.cc",
    )
    step = re.search(r"void Step \(int i\)\n\{.*?\n\}", Path("dump").read_text(), re.S)[0]
    assert "count 7 (auto FDO)" not in step and "count 700 (auto FDO)" in step


ARMS = """volatile int sink;
[[gnu::noipa]] int First(int x) { return sink = x; }
[[gnu::noipa]] int Second(int x) { return sink = -x; }
[[gnu::noipa]] int Pointee(int x) { return sink = 2 * x; }
[[gnu::noipa]] void Other(int x) { sink = 3 * x; }
int (*volatile pointer)(int) = Pointee;
int main() {
  for (int i = 0; i < 1000; ++i) {
    if (i % 10 < 3)
      First(First(i) + Second(i) + pointer(i));
    else
      Other(i);
  }
}"""


def test_a_line_with_several_calls_counts_once_and_has_only_its_indirect_targets(gcc):
    trace(*gcc, "-O2", "-g", source=ARMS)
    dumps = ["-fdump-ipa-afdo-details-blocks=dump", "-fopt-info-optimized"]
    result = run(*gcc, "-O2", *advised_flags(write("gcov"), gcc), *dumps, "-c", "app.cc")
    blocks = Path("dump").read_text().split("basic block")

    def count_of(call):
        return re.search(r"count (\d+)", [b for b in blocks if f" {call} (i_" in b][-1])[1]

    assert (count_of("Second"), count_of("Other")) == ("300", "700")
    assert "=> First" not in result.stderr and b"_Z7Pointeei" in Path("profile").read_bytes()


def test_a_rare_call_does_not_make_the_rest_of_its_line_cold():
    source = """volatile int sink;
    [[gnu::noipa]] int Slow(int x) { return sink = x; }
    [[gnu::noipa]] int Step(int k, int x) {
      if (k % 500 == 7)
        x = Slow(x) + 1; else x = x * x + sink;
      return sink = x;
    }
    int main() { for (int i = 0; i < 1000; ++i) Step(i, i); }"""
    assert llvm_numbers(trace(*GCC, "-O2", "-g", source=source)[0])["_Z4Stepii", "2"] == 998


def test_a_function_that_was_only_inlined_has_its_counts_where_it_is_not(gcc):
    source = """volatile int sink;
    static void Step(int i) {
      sink = i;
      if (i % 10 == 0)
        sink = sink * 3;
    }
    int main() { for (int i = 0; i < 700; ++i) Step(i); }"""
    trace(*gcc, "-O2", "-g", source=source)
    flags = ["-fno-early-inlining", "-fdump-ipa-afdo-details-blocks=dump"]
    run(*gcc, *flags, "-O2", *advised_flags(write("gcov"), gcc), "-c", "app.cc")
    step = re.search(r"void Step \(int i\)\n\{.*?\n\}", Path("dump").read_text(), re.S)[0]
    assert "count 700 (auto FDO" in step and "count 70 (auto FDO" in step
