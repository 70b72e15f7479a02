"""Real kernels are counted as they ran, by every route. The trace is simulated, and its truth is
QEMU's execution. Figures are percentages of the instructions that ran in a binary."""

import os
import subprocess
from pathlib import Path

import kernel_run
import pytest
from cached_runs import cached_run
from counts import read_llvm_text
from kernel_run import PERF, PERF_KCORE, SIMPLEPERF, SIMPLEPERF_LISTS
from module_calls import profiled_calls, true_calls
from run_cache import RUNS
from run_layout import VMLINUX
from scoring import (
    Refused,
    compare,
    counted,
    layout_of,
    merged_without_binaries,
    run_etmprof,
    score,
)

ETMPROF = Path(os.environ.get("ETMPROF") or "cli/etmprof").absolute()
KERNEL_AND_MODULES = ("--binary", r"vmlinux|\.ko")

VMLINUX_RIGHT = {"v9": 99.9, "a76": 99.9, "long": 99.9, "a53": 99.5, "ftrace": 99, "toggle": 99}
MODULE_RIGHT = 98
MOST_WRONG = 0.02

every_run = pytest.mark.parametrize(
    "kernel, name", [(k, name) for k in RUNS for name in RUNS[k] if name in VMLINUX_RIGHT]
)
every_kernel = pytest.mark.parametrize("kernel", RUNS)


def inputs(run, file):
    return [run.folder / file, "--symdir", run.kernel.symdir]


def hold(scores, vmlinux, modules=MODULE_RIGHT, wrong=MOST_WRONG):
    misses = [
        f"{binary}: {got.right_percent:.3f}% right and {got.wrong_percent:.4f}% wrong"
        for binary, got in scores.items()
        if got.right_percent < (vmlinux if binary == VMLINUX else modules)
        or got.wrong_percent >= wrong
    ]
    assert not misses, "; ".join(misses)


@every_run
@pytest.mark.parametrize("file", [SIMPLEPERF, PERF])
def test_the_files_alone_are_enough_with_or_without_kallsyms(kernel, name, file):
    run = cached_run(kernel, name)
    hold(score(ETMPROF, inputs(run, file), [run]), VMLINUX_RIGHT[name])


@every_run
def test_kcore_gives_every_binary(kernel, name):
    run = cached_run(kernel, name)
    hold(score(ETMPROF, inputs(run, PERF_KCORE), [run]), vmlinux=99.9, modules=99.9)


@pytest.mark.parametrize("file", [SIMPLEPERF, PERF])
@pytest.mark.parametrize(
    "kernel, names",
    [
        ("6.12", "v9+long"),
        ("6.12", "v9+a76+a53"),
        ("6.12", "v9+a76+a53+ftrace+toggle"),
        ("6.1", "v9+a53+ftrace"),
        ("6.12-gcc", "v9+a53"),
    ],
)
def test_lists_made_without_binaries_merge_across_boots_and_cpus(kernel, names, file, tmp_path):
    runs = [cached_run(kernel, name) for name in names.split("+")]
    merged = merged_without_binaries(ETMPROF, [run.folder / file for run in runs], tmp_path)
    hold(score(ETMPROF, [merged, "--symdir", runs[0].kernel.symdir], runs), vmlinux=99, modules=99)


@pytest.mark.parametrize("is_resolved_later", [False, True])
@pytest.mark.parametrize("name", ["small", "long"])
@pytest.mark.parametrize("other", ["6.1", "6.12-gcc"])
def test_another_build_is_refused_whatever_the_length(other, name, is_resolved_later, tmp_path):
    run, symdir = cached_run("6.12", name), cached_run(other, "v9").kernel.symdir
    source = run.folder / SIMPLEPERF
    if is_resolved_later:
        source = merged_without_binaries(ETMPROF, [source], tmp_path)
    flags = ["--symdir", symdir, "--allow-mismatched-build-id", "--binary", VMLINUX]
    with pytest.raises(Refused, match="error: .*wrong code"):
        counted(ETMPROF, [source, *flags], run)


@pytest.mark.parametrize("name", ["small", "long"])
def test_the_right_build_is_taken_whatever_the_length(name, tmp_path):
    run = cached_run("6.12", name)
    later = merged_without_binaries(ETMPROF, [run.folder / SIMPLEPERF], tmp_path)
    for source in run.folder / SIMPLEPERF, later:
        scores = score(ETMPROF, [source, "--symdir", run.kernel.symdir], [run])
        assert scores[VMLINUX].right_percent >= 99


@every_run
@pytest.mark.parametrize("file", SIMPLEPERF_LISTS)
def test_simpleperfs_own_lists(kernel, name, file):
    run = cached_run(kernel, name)
    counts = counted(ETMPROF, inputs(run, file), run)
    hold(compare(counts, [run]), vmlinux=95, modules=95, wrong=0.1)
    panic = layout_of(run).place(run.symbols["panic"])
    assert counts[VMLINUX][panic.offset] == 0


def hold_calls(run, flags, truth):
    arguments = [*inputs(run, SIMPLEPERF), *flags, "--format", "llvm-text", "-o", "-"]
    calls = profiled_calls(run, run_etmprof(ETMPROF, "profile", *arguments))
    assert truth
    missing, excess = truth - calls, sum(max(0, calls[pair] - truth[pair]) for pair in truth)
    assert 100 * missing.total() <= (100 - MODULE_RIGHT) * truth.total(), missing.most_common(10)
    assert 100 * excess < MOST_WRONG * truth.total()
    return calls


@every_kernel
def test_calls_between_binaries_have_their_targets(kernel):
    run = cached_run(kernel, "v9")
    hold_calls(run, KERNEL_AND_MODULES, true_calls(run))


@every_kernel
def test_one_chosen_module_keeps_its_calls_to_others(kernel):
    run = cached_run(kernel, "v9")
    hold_calls(run, ["--binary", "zram.ko"], true_calls(run, "zram.ko"))


@every_kernel
@pytest.mark.parametrize("binary", ["zram.ko", VMLINUX])
def test_one_chosen_binary_keeps_its_counts(kernel, binary):
    run, chosen = cached_run(kernel, "v9"), ["--binary", binary]
    counts = counted(ETMPROF, [*inputs(run, SIMPLEPERF), *chosen], run)
    assert counts.keys() == {binary}
    hold({binary: compare(counts, [run])[binary]}, VMLINUX_RIGHT["v9"])


@pytest.mark.parametrize(
    "file", [kernel_run.PERF_BRACKETS, kernel_run.PERF_COMPRESSED, kernel_run.LIST_WITHOUT_KO]
)
def test_the_documented_pattern_keeps_modules_by_any_name(file):
    run = cached_run("6.12", "v9")
    scores = score(ETMPROF, [*inputs(run, file), *KERNEL_AND_MODULES], [run])
    if file in SIMPLEPERF_LISTS:
        hold(scores, vmlinux=95, modules=95, wrong=0.1)
    else:
        hold(scores, VMLINUX_RIGHT["v9"])


@pytest.mark.parametrize("file", [SIMPLEPERF, kernel_run.PERF_BRACKETS, kernel_run.PERF_COMPRESSED])
@pytest.mark.parametrize("program, suffix", [("xz", ".xz"), ("zstd", ".zst"), ("gzip", ".gz")])
def test_symdir_may_hold_compressed_modules(program, suffix, file, tmp_path):
    run = cached_run("6.12", "v9")
    symdir = tmp_path / "compressed"
    symdir.mkdir()
    (symdir / VMLINUX).symlink_to(run.kernel.symdir / VMLINUX)
    for module in run.kernel.symdir.glob("*.ko"):
        packed = subprocess.check_output([program, "-1"], input=module.read_bytes())
        (symdir / (module.name + suffix)).write_bytes(packed)
    hold(score(ETMPROF, [run.folder / file, "--symdir", symdir], [run]), VMLINUX_RIGHT["v9"])


@every_kernel
def test_symdir_may_be_the_build_tree(kernel):
    """It has a link to the whole source, and other files with the kernel's code."""
    run = cached_run(kernel, "v9")
    assert (run.kernel.tree / "source").is_symlink()
    arguments = [run.folder / SIMPLEPERF, "--symdir", run.kernel.tree, *KERNEL_AND_MODULES]
    hold(score(ETMPROF, arguments, [run]), VMLINUX_RIGHT["v9"])


def test_assembly_without_a_symbol_type_has_its_name():
    run = cached_run("6.12", "v9")
    layout = layout_of(run)
    assert layout.truth[VMLINUX][layout.place(run.symbols["ret_to_user"]).offset]
    report = run_etmprof(ETMPROF, "report", *inputs(run, SIMPLEPERF), "--json", "--top", 100_000)
    assert '"ret_to_user"' in report


def test_kcore_needs_no_file_while_decoding(tmp_path):
    run = cached_run("6.12", "v9")
    stored = merged_without_binaries(ETMPROF, [run.folder / PERF_KCORE], tmp_path)
    hold(score(ETMPROF, [stored, "--symdir", run.kernel.symdir], [run]), 99.9, modules=99.9)


def test_kcore_does_not_hide_another_build():
    run, symdir = cached_run("6.12", "v9"), cached_run("6.12-gcc", "v9").kernel.symdir
    flags = ["--symdir", symdir, "--allow-mismatched-build-id", "--binary", VMLINUX]
    with pytest.raises(Refused, match="error: .*wrong code"):
        counted(ETMPROF, [run.folder / PERF_KCORE, *flags], run)


def test_a_callee_of_another_build_is_not_taken_by_name(tmp_path):
    run, other = cached_run("6.12", "v9"), cached_run("6.12-gcc", "v9").kernel.symdir
    for file in run.kernel.symdir.iterdir():
        (tmp_path / file.name).symlink_to(other / file.name if "zsmalloc" in file.name else file)
    counts = counted(ETMPROF, [run.folder / PERF, "--symdir", tmp_path], run)
    assert counts.keys() == {VMLINUX, "zram.ko", "lz4_compress.ko"}


def test_entries_survive_a_merge_of_boots_that_placed_a_module_apart(tmp_path):
    runs = [cached_run("6.12", name) for name in ("v9", "a53")]
    merged = merged_without_binaries(ETMPROF, [run.folder / PERF for run in runs], tmp_path)
    flags = ["--symdir", runs[0].kernel.symdir, "--binary", "zram.ko", "--format", "llvm-text"]
    profile = read_llvm_text(run_etmprof(ETMPROF, "profile", merged, *flags, "-o", "-"))
    ran = 0
    for run in runs:
        layout = layout_of(run)
        (entry,) = (at for at, names in layout.functions.items() if "zram_submit_bio" in names)
        ran += layout.truth["zram.ko"][layout.place(entry).offset]
    assert profile["zram_submit_bio", "head"] == ran > 0
