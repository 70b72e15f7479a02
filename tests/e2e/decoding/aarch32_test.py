"""Arm and Thumb code, from QEMU's log of each instruction to an LLVM profile."""

import re
from collections import Counter
from pathlib import Path

import pytest

from counts import read_llvm_text
from scenario import NOT_TAKEN, SYNC, TAKEN, Scenario
from tools import etmprof, fails, run

PROGRAM = """
volatile int sink;
__attribute__((noinline, target("thumb"))) void even(int i) { sink = i; }
__attribute__((noinline, target("arm"))) void odd(int i) { sink = -i; }
void (*volatile handlers[])(int) = {even, odd};
__attribute__((noinline)) void choose(int i) {
  switch (i % 7) {
    case 0: even(1); break;
    case 1: odd(2); break;
    case 2: sink = 3; even(4); break;
    case 3: sink = sink + 5; break;
    case 4: odd(6); sink = 7; break;
  }
}
void _start(void) {
  for (int i = 0; i < 70; ++i) {
    handlers[i % 10 == 0](i);
    choose(i);
  }
  __asm__ volatile("movs r0, #0; movs r7, #1; svc #0");
}
"""
CONDITION = "(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(.w)?"
DIRECT = re.compile(rf"((b|bl|blx){CONDITION}\s|cbn?z\s.*)0x")
INDIRECT = re.compile(
    rf"(bx|blx){CONDITION}\s+[a-z]|tb[bh]|(pop|ldm).*pc}}|(ldr|mov|add){CONDITION}\s+pc,"
)


def traced(mode):
    """The recording, and how often QEMU ran each instruction."""
    Path("app.c").write_text(PROGRAM)
    flags = "--target=armv7a-linux-gnueabihf -mcpu=cortex-a15 -O1 -g -nostdlib -static -fuse-ld=lld"
    run(
        "clang-22",
        *flags.split(),
        f"-m{mode}",
        "-Wl,-Ttext=0x11000,--image-base=0x10000,-z,max-page-size=4096",
        "app.c",
        "-o",
        "app",
    )
    run("qemu-arm", "-singlestep", "-d", "cpu,nochain", "-D", "log", "./app")
    steps = [
        (int(pc, 16), state == "T")
        for pc, state in re.findall(r"R15=(\w+)\nPSR=\w+ \S+ (.)", Path("log").read_text())
    ]
    listing = run("llvm-objdump-22", "-d", "--mcpu=cortex-a15", "app").stdout
    code = {
        int(at, 16): (len("".join(raw.split())) // 2, text)
        for at, raw, text in re.findall(r"^ +(\w+): ([^\t]+)\t(.*)", listing, re.M)
    }

    def address(pc, is_thumb, header):
        low = (
            pc >> 1 & 0x7F | pc & ~0xFF
            if is_thumb
            else pc >> 2 & 0x7F | (pc >> 9 & 0x7F) << 8 | pc & ~0xFFFF
        )
        return bytes([header + is_thumb]) + low.to_bytes(4, "little")

    trace = SYNC + b"\x04" + address(*steps[0], 0x82) + b"\x20"
    for (pc, _), following in zip(steps, steps[1:]):
        size, text = code[pc]
        taken = following[0] != pc + size or text.startswith("tb")
        if DIRECT.match(text) or INDIRECT.match(text):
            trace += TAKEN if taken else NOT_TAKEN
            trace += address(*following, 0x9A) if taken and INDIRECT.match(text) else b""
        else:
            assert not taken, text
    last, is_thumb = steps[-1]
    trace += b"\x06\x05" + address(last + code[last][0], is_thumb, 0x9A)

    scenario = Scenario()
    scenario.map(1, 0x11000, "/app")
    scenario.chunk(trace)
    return scenario.write(), Counter(pc - 0x10000 for pc, _ in steps), code


@pytest.mark.parametrize("mode", ["arm", "thumb"])
def test_through_to_an_llvm_profile(mode):
    recording, executed, code = traced(mode)
    assert "AArch32" in fails("decode", recording, "--engine", "fast")
    dump = etmprof("dump", recording, "--symdir", ".").stdout
    found = Counter()
    for first, last, count in re.findall(r"range (\w+)-(\w+): (\d+)", dump):
        found += {
            at: int(count)
            for at in range(int(first, 16), int(last, 16) + 2, 2)
            if at + 0x10000 in code
        }
    assert found == executed

    etmprof("decode", recording, "-o", "paths")
    assert etmprof("dump", "paths", "--symdir", ".").stdout == dump

    text = etmprof("profile", "paths", "--symdir", ".", "--format", "llvm-text", "-o", "-").stdout
    profile = read_llvm_text(text)
    assert (profile["even", "head"], profile["odd", "head"], profile["choose", "head"]) == (
        83,
        27,
        70,
    )
    assert (profile["_start", "2", "even"], profile["_start", "2", "odd"]) == (63, 7)
    # The linker's thunks between the two instruction sets have no debug info.
    thunks = re.findall(r"^(\w+) t __.*Thunk", run("llvm-nm-22", "app").stdout, re.M)
    end = min(int(at, 16) for at in thunks) - 0x10000
    executed_bytes = sum(n * code[at + 0x10000][0] for at, n in executed.items() if at < end)
    assert sum(n for key, n in profile.items() if key[1:] == ("total",)) == executed_bytes
