"""Runs a stand-in kernel, a module and two programs under QEMU, one instruction at a time.

QEMU's user mode has no exceptions, so each handler runs once as a function. The linker plays the
module loader: it applies the relocations, and leaves room for a PLT before the module's text.
"""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

from tools import ROOT, run

SOURCES = ROOT / "tests/support/kernel"
LINK_ADDRESS = 0xFFFF800008000000
HEAD_SIZE = 0x10000  # From _text to _stext.
PLT_SIZE = 0x240
KERNEL, MODULE = "[kernel.kallsyms]", "/lib/modules/6.6.0/driver.ko"
PROGRAMS = {10: "/bin/first", 20: "/bin/second"}
BASES = {KERNEL: 0x500000, MODULE: 0x600000, PROGRAMS[10]: 0x700000, PROGRAMS[20]: 0x800000}
FIRST_BASE = min(BASES.values())
FILES = {KERNEL: "vmlinux", MODULE: "driver.ko", PROGRAMS[10]: "first", PROGRAMS[20]: "second"}

START = """
  .globl _start
_start:
  bl first
  bl second
  ldr x0, =driver_poll
  ldr x1, =HOOK
  bl el0_svc
  bl el1_irq
  mov x0, 0
  mov x8, 93
  svc 0

  .section .veneer, "ax"
  .globl veneer
veneer:
  adrp x16, checksum
  add x16, x16, :lo12:checksum
  br x16
"""


@dataclass(frozen=True)
class Step:
    binary: str
    offset: int  # From the binary's base in memory.
    opcode: int

    @property
    def is_in_plt(self) -> bool:
        return self.binary == MODULE and self.offset < PLT_SIZE


def link(output: str, script: str, *arguments: str) -> None:
    Path("link.lds").write_text(f"SECTIONS {{ {script} }}")
    run("ld.lld-22", "--build-id=sha1", "-T", "link.lds", *arguments, "-o", output)


def compile_all(*defines: str) -> None:
    flags = ["--target=aarch64-linux-gnu", "-O1", "-g", "-fdebug-info-for-profiling", "-c"]
    command = ["clang-22", *flags, "-fno-unroll-loops", "-fno-asynchronous-unwind-tables", *defines]
    Path("start.S").write_text(START)
    run(*command, *(path for path in sorted(SOURCES.iterdir()) if path.name != "user.c"))
    run("clang-22", flags[0], *defines, "-c", "start.S")
    for name, rounds in (("first", 5), ("second", 4)):
        run(*command, f"-DMAIN={name}", f"-DROUNDS={rounds}", SOURCES / "user.c", "-o", f"{name}.o")


def link_machine(*defines: str) -> None:
    compile_all(*defines)
    contents = [
        f". += {HEAD_SIZE}; entry.o(.text) kernel.o(.text) patches.o(.text)",
        f"*(.veneer) . = {BASES[MODULE] + PLT_SIZE}; "
        "erratum.o(.text) module.o(.text) module.o(.text.unlikely)",
        "first.o(.text)",
        "second.o(.text)",
    ]
    script = (
        ".start 0x400000 : { start.o(.text) } "
        "/DISCARD/ : { *(.note* .modinfo .altinstructions __jump_table) }"
        + "".join(
            f" .part{base:x} {base} : {{ {content} }}"
            for base, content in zip(BASES.values(), contents, strict=True)
        )
    )
    names = ("start", "entry", "kernel", "patches", "erratum", "module", "first", "second")
    link("machine", script, *(f"{name}.o" for name in names))


def symbols_of(path: str) -> dict[str, int]:
    rows = map(str.split, run("llvm-nm-22", "--defined-only", path).stdout.splitlines())
    return {name: int(value, 16) for value, _, name in rows}


def sections_of(path: str) -> dict[str, tuple[int, int]]:
    """The file offset and size of each."""
    rows = re.findall(r"\] (\S+) +\w+ +\w+ (\w+) (\w+)", run("llvm-readelf-22", "-S", path).stdout)
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


class Machine:
    """Leaves the binaries, unpatched, in ./symdir. Each system call runs the function `hook`."""

    def __init__(
        self,
        is_patched: bool = False,
        calls_through_plt: bool = False,
        hook: str = "keyed",
        defines: tuple[str, ...] = (),
    ) -> None:
        self.build_binaries(*defines)
        patches = [
            f"-DHOOK={hook}",
            *["-DPATCHED"] * is_patched,
            *["-DTHROUGH_PLT"] * calls_through_plt,
        ]
        link_machine(*patches)
        image, parts = Path("machine").read_bytes(), sections_of("machine")
        self.memory = {}
        for binary, base in BASES.items():
            offset, size = parts[f".part{base:x}"]
            self.memory[binary] = image[offset : offset + size]
        self.symbols = symbols_of("machine")
        link_machine("-DIN_QEMU", *patches)
        first, second, self.system_call, self.interrupt = self.execute()
        self.programs = dict(zip(PROGRAMS, (first, second), strict=True))

    def build_binaries(self, *defines: str) -> None:
        Path("symdir").mkdir(exist_ok=True)
        compile_all(*defines)
        head = f".head.text {LINK_ADDRESS} : {{ _text = .; LONG(0); . = _text + {HEAD_SIZE}; }}"
        text = ".text : { _stext = .; entry.o(.text) kernel.o(.text) patches.o(.text) }"
        text += " .notes : { *(.note*) }"
        link("symdir/vmlinux", head + text, "-e", "_text", "entry.o", "kernel.o", "patches.o")
        # As the kernel's own script for arm64 modules does.
        link("symdir/driver.ko", ".plt 0 : { BYTE(0) }", "-r", "erratum.o", "module.o")
        for name in ("first", "second"):
            link(
                f"symdir/{name}",
                ".text 0x10000 : { *(.text) } .notes : { *(.note*) }",
                "-e",
                name,
                f"{name}.o",
            )

        self.text_offsets = {b: sections_of(f"symdir/{f}")[".text"][0] for b, f in FILES.items()}
        self.module_text_size = sections_of("symdir/driver.ko")[".text"][1]
        notes = {b: run("llvm-readelf-22", "-n", f"symdir/{f}").stdout for b, f in FILES.items()}
        self.build_ids = {b: bytes.fromhex(text.split()[-1]) for b, text in notes.items()}

    def execute(self) -> list[list[Step]]:
        """What ran in each call from _start."""
        run("qemu-aarch64", "-singlestep", "-d", "exec,nochain", "-D", "exec.log", "machine")
        calls: list[list[Step]] = [[]]
        for digits in re.findall(r"^Trace .*\[\w+/(\w+)/", Path("exec.log").read_text(), re.M):
            if (pc := int(digits, 16)) < FIRST_BASE:
                calls.append([])
                continue
            binary = [name for name, base in BASES.items() if base <= pc][-1]
            offset = pc - BASES[binary]
            opcode = struct.unpack_from("<I", self.memory[binary], offset)[0]
            calls[-1].append(Step(binary, offset, opcode))
        return [call for call in calls if call]

    def file_offset(self, step: Step) -> int:
        if step.binary == MODULE:  # See docs/branch-list-format.md.
            offset = step.offset - PLT_SIZE
            return 0x1000 + offset + 4 * (offset >= self.module_text_size)
        return self.text_offsets[step.binary] + step.offset - HEAD_SIZE * (step.binary == KERNEL)
