"""Each way in which Linux patches itself, counted from the files alone. The kernel is a stand-in,
the trace is simulated, and the truth is QEMU's execution of the patched code."""

import pytest

from kernel_boot import Boot
from kernel_machine import BASES, KERNEL, MODULE, Machine, Step
from tools import autofdo, etmprof, stats

SYMDIR = ("--symdir", "symdir")
KINDS = ["alternative", "callback", "static_key", "told_elsewhere", "traced"]


def instructions_of(counts):
    return {binary: counts[binary].instructions for binary in (KERNEL, MODULE)}


def summed(*boots):
    first, second = (instructions_of(boot.truth) for boot in boots)
    return {binary: first[binary] + second[binary] for binary in first}


@pytest.mark.parametrize("is_patched", [False, True])
@pytest.mark.parametrize("hook", KINDS)
def test_counts_are_exact_with_the_patch_on_or_off(hook, is_patched):
    boot = Boot(Machine(is_patched, hook=hook), slide=0x2400000)
    assert autofdo(boot.write("boot.data"), *SYMDIR) == boot.truth
    assert stats("boot.data", *SYMDIR)["lost"] == {}


def test_a_detour_through_a_veneer_is_not_counted():
    boot = Boot(Machine(is_patched=True, hook="erratum"))
    assert any(step.is_in_plt for step in boot.machine.system_call)
    assert instructions_of(autofdo(boot.write("boot.data"), *SYMDIR)) == instructions_of(boot.truth)


@pytest.mark.parametrize("hook", ["alternative", "callback", "static_key", "traced"])
def test_a_patch_may_differ_between_devices_or_change_during_a_run(hook):
    off, on = (Boot(Machine(is_patched, hook=hook)) for is_patched in (False, True))
    for name, boot in ("off", off), ("on", on):
        etmprof("decode", boot.write("boot.data"), "-o", name)
    etmprof("merge", "off", "on", "-o", "fleet")
    off.trace += on.trace
    for source in "fleet", off.write("toggled.data"):
        assert instructions_of(autofdo(source, *SYMDIR)) == summed(off, on)


@pytest.mark.parametrize("is_patched", [False, True])
def test_a_path_that_fits_both_ways_is_not_guessed_at(is_patched):
    machine = Machine(is_patched, hook="either_way")
    boot = Boot(machine)
    assert stats(boot.write("boot.data"), *SYMDIR)["lost"] == {"undecided_patch": boot.system_calls}
    counted = autofdo("boot.data", *SYMDIR)[KERNEL].instructions
    assert counted < boot.truth[KERNEL].instructions

    etmprof("decode", boot.write_with_kcore("boot"), *SYMDIR, "-o", "exact.blist")
    assert autofdo("exact.blist") == boot.truth


def test_the_kpti_trampoline_is_found_at_its_second_address():
    machine = Machine(hook="trampoline")
    first = machine.symbols["trampoline"] - BASES[KERNEL]

    class BootWithKpti(Boot):
        def runtime(self, step):
            if step.binary == KERNEL and step.offset >= first:
                return 0xFFFFFBFFFDBF4000 + step.offset - first
            return super().runtime(step)

    boot = BootWithKpti(machine)
    assert boot.truth[KERNEL].instructions[machine.file_offset(Step(KERNEL, first, 0))]
    assert autofdo(boot.write("boot.data"), *SYMDIR) == boot.truth


def test_a_table_of_an_unknown_layout_is_refused_with_a_warning():
    boot = Boot(Machine(is_patched=True, hook="alternative", defines=("-DUNKNOWN_LAYOUT",)))
    messages = etmprof("decode", boot.write("boot.data"), *SYMDIR, "-o", "out.blist").stderr
    assert ".altinstructions has a layout that etmprof does not know" in messages
    assert stats("out.blist")["lost"] == {"misfit": boot.system_calls}
