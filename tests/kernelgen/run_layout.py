"""Finds the place in a file of each address that a run executed."""

import bisect
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from elf_image import PAGE, ElfImage
from kernel_run import Run

VMLINUX = "vmlinux"
PLT_ENTRY_BYTES = 12


class Place(NamedTuple):
    binary: str  # Its file's name.
    offset: int  # As docs/branch-list-format.md defines FILE_OFFSET.


class Text(NamedTuple):
    """Code that is contiguous both in memory and in its file."""

    address: int
    size: int
    start: Place
    section: str


def is_resident(section: str) -> bool:
    return not section.startswith((".init", ".exit"))


class Layout:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.files = {path.name: ElfImage(path) for path in sorted(run.kernel.symdir.iterdir())}
        self.slide = run.symbols["_stext"] - self.files[VMLINUX].section(".text").address
        self.texts = sorted([*self.kernel_texts(), *self.module_texts()])
        self.texts = sorted([*self.texts, *self.trampoline_alias()])

    def kernel_texts(self) -> Iterator[Text]:
        for section in self.files[VMLINUX].sections:
            if section.is_code and is_resident(section.name):
                start = Place(VMLINUX, section.offset)
                yield Text(section.address + self.slide, section.size, start, section.name)

    def module_texts(self) -> Iterator[Text]:
        for module in self.run.modules:
            binary, offset = f"{module.name}.ko", 0x1000
            for section in self.files[binary].sections:
                if not section.is_code or section.name.endswith((".plt", ".ftrace_trampoline")):
                    continue
                if section.size and is_resident(section.name):
                    address = self.run.module_sections[module.name, section.name]
                    yield Text(address, section.size, Place(binary, offset), section.name)
                offset += section.size + -section.size % 4 + 4

    def trampoline_alias(self) -> Iterator[Text]:
        """With KPTI, vmlinux's entry trampoline runs in the fixmap. No symbol says where, so this
        takes the page at which the most opcodes that ran outside every file are the trampoline's.
        """
        vectors = {int(vector, 16) for _, vector, _ in self.run.rows("exceptions")}
        if not (aliased := [vector for vector in vectors if not self.place(vector)]):
            return
        first, end = (self.run.symbols[f"__entry_tramp_text_{word}"] for word in ("start", "end"))
        start = self.place(first)
        assert start
        code = struct.unpack_from(f"<{(end - first) // 4}I", self.files[VMLINUX].data, start.offset)
        ran = {address: opcode for address, opcode, _ in self.run.tally("truth")}

        def matches(base: int) -> int:
            return sum(ran.get(base + 4 * i) == opcode for i, opcode in enumerate(code))

        bases = [(aliased[0] & -PAGE) - before for before in range(0, end - first, PAGE)]
        yield Text(max(bases, key=matches), end - first, start, "")

    def place(self, address: int) -> Place | None:
        """None for a module's PLT entries and veneers, which the loader makes."""
        text = self.texts[bisect.bisect(self.texts, address, key=lambda text: text.address) - 1]
        if not 0 <= address - text.address < text.size:
            return None
        return Place(text.start.binary, text.start.offset + address - text.address)

    def binary_at(self, address: int) -> str | None:
        place = self.place(address)
        return place.binary if place else None

    @cached_property
    def truth(self) -> dict[str, Counter[int]]:
        """How often each instruction ran, by binary and offset."""
        counts: dict[str, Counter[int]] = defaultdict(Counter)
        for address, _, count in self.run.tally("truth"):
            if place := self.place(address):
                counts[place.binary][place.offset] += count
        return counts

    @cached_property
    def functions(self) -> dict[int, list[str]]:
        """The names at each address that has any, in the order of the addresses."""
        bases = {(text.start.binary, text.section): text.address for text in self.texts}
        names = defaultdict(list)
        for binary, file in self.files.items():
            for symbol in file.code_symbols:
                if base := bases.get((binary, symbol.section)):
                    shift = self.slide if binary == VMLINUX else base
                    names[symbol.value + shift].append(symbol.name)
        return dict(sorted(names.items()))

    def calls(self) -> Iterator[tuple[int, int, int]]:
        """Source, target and count of the taken branches between two binaries."""
        branches = self.run.tally("branches")
        # A PLT entry and a veneer each end in a branch that has only one target.
        exits = {source: target for source, target, _ in branches if not self.place(source)}
        for source, target, count in branches:
            if not self.place(target):
                target = exits[target + PLT_ENTRY_BYTES - 4]
            if self.binary_at(source) not in (None, self.binary_at(target)):
                yield source, target, count

    def uses_plt(self) -> bool:
        """Whether every module that ran entered code that is in no file."""
        branches = self.run.tally("branches")
        callers = {self.binary_at(source) for source, to, _ in branches if not self.place(to)}
        return callers >= self.truth.keys() - {VMLINUX}
