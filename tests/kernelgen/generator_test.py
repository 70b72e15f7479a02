"""The generator itself: its runs are what real_kernel_test.py takes them for."""

from collections import Counter

import pytest
from cached_runs import cached_run
from opencsd_check import decoded_by_opencsd
from run_cache import RUNS
from run_layout import VMLINUX
from scoring import layout_of


def opcodes_by_address(run):
    return Counter(address for address, _, _ in run.tally("truth"))


def test_opencsd_decodes_the_trace_to_the_truth(tmp_path):
    run = cached_run("6.12", "small")
    truth = Counter()
    for address, _, count in run.tally("truth"):
        truth[address] += count
    assert truth and decoded_by_opencsd(run, tmp_path) == truth


@pytest.mark.parametrize("kernel, name", [(k, name) for k in RUNS for name in RUNS[k]])
def test_every_binary_ran_and_only_the_loaders_code_is_in_no_file(kernel, name):
    run = cached_run(kernel, name)
    layout = layout_of(run)
    assert layout.truth.keys() == layout.files.keys()
    for address in opcodes_by_address(run):
        assert layout.place(address) or any(0 <= address - m.base < m.size for m in run.modules)


@pytest.mark.parametrize("kernel", RUNS)
def test_only_gccs_modules_call_through_their_plt(kernel):
    run = cached_run(kernel, "v9")
    layout = layout_of(run)
    assert layout.uses_plt() == (kernel == "6.12-gcc")
    ends = {
        (layout.binary_at(source), layout.binary_at(to)) for source, to, _ in run.tally("calls")
    }
    assert ends >= {("zram.ko", VMLINUX), (VMLINUX, "zram.ko"), ("zram.ko", "zsmalloc.ko")}


def test_the_kpti_trampoline_is_counted_at_its_own_address():
    run = cached_run("6.12", "a76")
    layout = layout_of(run)
    own = range(run.symbols["__entry_tramp_text_start"], run.symbols["__entry_tramp_text_end"], 4)
    assert opcodes_by_address(run).keys().isdisjoint(own)
    assert any(layout.truth[VMLINUX][layout.place(address).offset] for address in own)


@pytest.mark.parametrize("name, changes", [("v9", False), ("toggle", True)])
def test_only_the_toggle_run_changes_its_code_midway(name, changes):
    assert (max(opcodes_by_address(cached_run("6.12", name)).values()) > 1) == changes


@pytest.mark.parametrize("kernel", ["6.12", "6.1"])
def test_only_the_ftrace_run_calls_the_tracer(kernel):
    for name in "v9", "ftrace":
        run = cached_run(kernel, name)
        assert (run.symbols["function_trace_call"] in opcodes_by_address(run)) == (name == "ftrace")
