"""Kernel, module and user trace together. It is simulated, and its truth is QEMU's execution."""

import itertools
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from counts import read_autofdo, read_llvm_text
from kernel_boot import Boot
from kernel_machine import BASES, KERNEL, MODULE, PROGRAMS, Machine, Step
from perfdata import MMAP2, PerfData
from scenario import NOT_TAKEN, TAKEN, address
from tools import autofdo, etmprof, fails, run, stats

ENGINES = ["fast", "opencsd"]
SYMDIR = ("--symdir", "symdir")


def losses(*arguments):
    return stats(*arguments)["lost"]


def add_random_paths_of_the_module(boot):
    entry = boot.bases[MODULE] + boot.machine.symbols["driver_poll"] - BASES[MODULE]
    atoms = random.Random(1)
    for _ in range(300):
        boot.trace += address(entry, b"\x85") + b"\x31"
        boot.trace += b"".join(atoms.choices([TAKEN, NOT_TAKEN], k=12))


@pytest.mark.parametrize("engine", ENGINES)
def test_counts_are_exact_through_exceptions_and_context_switches(engine):
    machine = Machine()
    for seed, rate in enumerate([0, 0.02, 0.02, 0.1, 0.1, 0.3]):
        boot = Boot(machine, slide=seed * 0x12600000, seed=seed, rate=rate)
        recording = boot.write("boot.data", "_stext" if seed % 2 else "_text")
        assert set(boot.truth) == {KERNEL, MODULE, *PROGRAMS.values()}
        assert autofdo(recording, *SYMDIR, "--engine", engine) == boot.truth
        assert losses(recording, *SYMDIR, "--engine", engine) == {}


@pytest.mark.parametrize("symdir", [SYMDIR, ()])
def test_two_boots_merge_into_one_section(symdir):
    machine = Machine()
    boots = [Boot(machine, slide, seed=slide, rate=0.05) for slide in (0, 0x3A400000)]
    for i, boot in enumerate(boots):
        etmprof("decode", boot.write("boot.data"), *symdir, "-o", f"{i}.blist")
    etmprof("merge", "0.blist", "1.blist", "-o", "both.blist")
    assert len(stats("both.blist")["binaries"]) == 4
    counts = autofdo("both.blist", *SYMDIR)
    for binary in BASES:
        first, second = (boot.truth[binary] for boot in boots)
        assert counts[binary].instructions == first.instructions + second.instructions
        assert counts[binary].branches == first.branches + second.branches


def test_hidden_addresses_name_the_setting_and_spare_user_space():
    boot = Boot(Machine())
    recording = boot.recording(hidden=True).write()
    assert "kptr_restrict" in etmprof("decode", recording, *SYMDIR, "-o", "out.blist").stderr
    assert autofdo("out.blist", *SYMDIR) == {name: boot.truth[name] for name in PROGRAMS.values()}


def test_a_module_after_a_plt_is_placed_by_its_fit():
    boot = Boot(Machine())
    assert autofdo(boot.recording().write(), *SYMDIR) == boot.truth


def test_a_module_that_fits_nowhere_is_not_placed_by_guess():
    boot = Boot(Machine())
    add_random_paths_of_the_module(boot)
    assert "--kcore" in fails("profile", boot.recording().write(), *SYMDIR, "--binary", "driver.ko")


@pytest.mark.parametrize("engine", ENGINES)
def test_stacks_run_from_a_program_through_the_kernel_a_module_and_interrupts(engine):
    machine = Machine()
    boot = Boot(machine, slide=0x12600000, rate=0.05)
    arguments = (boot.write("boot.data"), *SYMDIR, "--engine", engine, "--format", "folded")
    rows = [line.split() for line in etmprof("profile", *arguments, "-o", "-").stdout.splitlines()]
    ran = sum(sum(counts.instructions.values()) for counts in boot.truth.values())
    assert sum(int(count) for _, count in rows) == ran

    # From the sources in tests/support/kernel. An interrupt can come anywhere.
    callers = {
        "step": {"first", "second"},
        "el0_svc": {"first", "second"},
        "do_syscall": {"el0_svc"},
        "do_irq": {"el1_irq"},
        "checksum": {"do_syscall", "do_irq", "driver_poll"},
        "keyed": {"do_syscall"},
        "driver_poll": {"do_syscall"},
        "driver_rare": {"driver_poll"},
    }
    edges = {edge for stack, _ in rows for edge in itertools.pairwise(stack.split(";"))}
    found = {(a, b) for a, b in edges if a != "[unknown]" and b != "el1_irq"}
    assert found == {(caller, callee) for callee in callers for caller in callers[callee]}
    assert {("step", "el1_irq"), ("driver_poll", "el1_irq"), ("checksum", "el1_irq")} <= edges


def test_the_kernel_and_a_module_are_symbolised():
    machine = Machine()
    boot = Boot(machine, rate=0.05)

    def profile(binary):
        arguments = (boot.write("boot.data"), *SYMDIR, "--binary", binary, "--format", "llvm-text")
        return read_llvm_text(etmprof("profile", *arguments, "-o", "-").stdout)

    def entries(binary, function):
        first = Step(binary, machine.symbols[function] - BASES[binary], 0)
        return boot.truth[binary].instructions[machine.file_offset(first)]

    module, polls = profile("driver.ko"), entries(MODULE, "driver_poll")
    assert polls > 0
    assert module["driver_poll", "head"] == module["driver_rare", "head"] == polls
    assert module["driver_poll", "4"] == 6 * polls
    for callee in "driver_rare", "checksum":
        assert [n for key, n in module.items() if key[2:] == (callee,)] == [polls]

    arguments = ("boot.data", *SYMDIR, "--binary", "vmlinux", "-o", "vmlinux.afdo")
    messages = etmprof("profile", *arguments).stderr
    assert 'CLANG_AUTOFDO_PROFILE="$(realpath vmlinux.afdo)"' in messages
    assert "line tables only" not in messages  # As its assembly file has.
    kernel = profile("vmlinux")
    assert kernel["do_irq", "head"] == entries(KERNEL, "do_irq") > 0
    assert kernel["checksum", "head"] == entries(KERNEL, "checksum")


@pytest.mark.parametrize("engine", ENGINES)
def test_patched_text_is_exact_with_kcore(engine):
    boot = Boot(Machine(is_patched=True), slide=0x4E00000, rate=0.05)
    assert autofdo(boot.write_with_kcore("boot"), *SYMDIR, "--engine", engine) == boot.truth


def test_patched_text_without_kcore_is_dropped_counted_and_named():
    machine = Machine(is_patched=True)
    boot = Boot(machine)
    recording = boot.write("boot.data")
    calls = boot.system_calls  # Each passes the patch once.
    assert f"keyed ({calls})" in etmprof("decode", recording, *SYMDIR, "-o", "out.blist").stderr
    assert losses(recording, *SYMDIR) == {"misfit": calls}

    key = machine.file_offset(Step(KERNEL, machine.symbols["keyed"] - BASES[KERNEL], 0))
    expected = boot.truth[KERNEL].instructions
    assert expected.pop(key) == expected.pop(key + 8) == calls
    assert autofdo("out.blist", *SYMDIR)[KERNEL].instructions == expected


def test_calls_through_a_plt_lose_nothing():
    boot = Boot(Machine(calls_through_plt=True), slide=0x7C00000, rate=0.05)
    with_kcore = boot.write_with_kcore("boot")
    assert autofdo(with_kcore, *SYMDIR) == autofdo(boot.write("boot.data"), *SYMDIR) == boot.truth
    assert losses(with_kcore, *SYMDIR) == {}


def test_a_hot_patch_in_kcore_is_not_held_against_vmlinux():
    machine = Machine(is_patched=True)
    key = machine.symbols["keyed"] - BASES[KERNEL]
    at = next(i for i, s in enumerate(machine.system_call) if (s.binary, s.offset) == (KERNEL, key))
    branch, leave = machine.system_call[at : at + 2]
    machine.system_call[at:at] = [branch, leave] * 100
    boot = Boot(machine)
    assert autofdo(boot.write_with_kcore("boot"), *SYMDIR) == boot.truth


@pytest.mark.parametrize("is_first", [True, False])
def test_a_modules_size_may_reach_into_the_next(is_first):
    boot = Boot(Machine())
    data = PerfData.read(boot.write("boot.data"))
    (module,) = (r for r in data.of_type(MMAP2) if MODULE.encode() in r.body)
    neighbour = replace(module, body=module.body.replace(b"driver", b"before"))
    neighbour.put(8, "QQ", boot.bases[MODULE] - 0x2000, 0x5000)
    neighbour.put(36, "Q", 1)  # Another build id.
    data.records.insert(data.records.index(module) + (not is_first), neighbour)
    assert autofdo(data.write(Path("boot.data")), *SYMDIR) == boot.truth


def test_a_module_that_is_not_what_ran_is_refused():
    boot = Boot(Machine())
    add_random_paths_of_the_module(boot)
    error = fails("decode", boot.write("boot.data"), *SYMDIR)
    assert "wrong code for " + MODULE in error and "--kcore" in error


def test_profile_names_the_files_that_it_needs():
    boot = Boot(Machine())
    etmprof("decode", boot.write("boot.data"), "-o", "out.blist")
    Path("empty").mkdir()
    for binary, file in ((KERNEL, "vmlinux"), (MODULE, "driver.ko")):
        arguments = ("out.blist", "--symdir", "empty", "--binary", file, "-o", "out.afdo")
        (advice,) = re.findall(
            ".*build id.* was not found.*", etmprof("profile", *arguments, status=1).stderr
        )
        assert file in advice and boot.machine.build_ids[binary].hex() in advice


def test_without_vmlinux_a_modules_calls_into_it_are_counted_as_lost():
    boot = Boot(Machine())
    Path("symdir/vmlinux").unlink()
    lost = losses(boot.write("boot.data"), *SYMDIR, "--binary", "driver.ko")
    assert lost == {"left_code": boot.system_calls}


@pytest.mark.parametrize("binary, pattern", [(KERNEL, "vmlinux"), (MODULE, r"\.ko")])
def test_choosing_one_binary_does_not_change_its_counts(binary, pattern):
    boot = Boot(Machine())
    etmprof("decode", boot.write("boot.data"), "-o", "late.blist")
    for source in "boot.data", "late.blist":
        assert autofdo(source, *SYMDIR, "--binary", pattern) == {binary: boot.truth[binary]}


@pytest.mark.parametrize("name", ["[driver]", "/lib/driver.ko.xz", "/lib/driver.ko.zst"])
def test_a_module_is_chosen_and_found_by_any_name(name):
    boot = Boot(Machine())
    data = PerfData.read(boot.write("boot.data"))
    (module,) = (r for r in data.of_type(MMAP2) if MODULE.encode() in r.body)
    module.body = module.body.replace(MODULE.encode(), name.encode().ljust(len(MODULE), b"\0"))
    run("xz", "symdir/driver.ko")
    counts = autofdo(data.write(Path("boot.data")), *SYMDIR, "--binary", r"vmlinux|\.ko")
    assert counts == {KERNEL: boot.truth[KERNEL], name: boot.truth[MODULE]}


def test_dropping_a_module_that_is_not_at_hand_is_counted_against_the_kernel():
    boot = Boot(Machine())
    waiting = stats(boot.write("boot.data"), "--binary", "driver")["unresolved_paths"]
    Path("symdir/driver.ko").unlink()
    assert losses("boot.data", *SYMDIR, "--binary", "vmlinux") == {"left_code": waiting}


def test_a_list_of_one_module_does_not_grow_a_fragment_of_the_kernel():
    boot = Boot(Machine())
    etmprof("decode", boot.write("boot.data"), "--binary", "driver", "-o", "module.blist")
    assert autofdo("module.blist", *SYMDIR) == {MODULE: boot.truth[MODULE]}


def test_androids_recipe_for_the_kernel_word_for_word():
    """As simpleperf's manual has it: a list from each recording, and then all of them summed."""
    machine = Machine()
    boots = [Boot(machine, slide=seed * 0x12600000, seed=seed) for seed in (1, 2)]
    for number, boot in enumerate(boots, 1):
        boot.write("perf.data", "_stext")
        convert = f"-i perf.data -o branch0{number}.data --output branch-list"
        etmprof("inject", *convert.split(), "--binary", "kernel.kallsyms")
    merge = "-i ../branch01.data,../branch02.data --binary kernel.kallsyms --symdir ."
    options = "--allow-mismatched-build-id -o kernel.autofdo -j 20"
    etmprof("inject", *merge.split(), *options.split(), cwd="symdir")
    (found,) = read_autofdo(Path("symdir/kernel.autofdo").read_text()).values()
    truth = boots[0].truth[KERNEL].instructions + boots[1].truth[KERNEL].instructions
    # Such a list omits what ran just before an exception, and what the module called.
    assert found.instructions <= truth and found.instructions.total() > truth.total() / 2
