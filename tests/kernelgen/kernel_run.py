"""The folder of one run: what the guest said of itself, and what QEMU saw it do.

Addresses are hexadecimal and as the CPU saw them. Counts are decimal.

    truth       ADDRESS OPCODE COUNT, for each instruction that completed
    branches    SOURCE TARGET COUNT, for each taken branch
    calls       The same for those between two binaries, returns too, looking through PLTs
    paths       START ATOMS ENDING NEXT COUNT; see kernel_trace_unit.h
    exceptions  TYPE VECTOR RETURN_ADDRESS, in order
    sections    MODULE SECTION ADDRESS, from /sys/module
    trace       The trace's chunks; see kernel_trace_unit.h
    boot.log    The console
"""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernel_build import Kernel

# The recordings. All hold the same trace.
PERF = "perf.data"  # Modules are named /lib/modules/zram.ko, and there is no kallsyms.
PERF_BRACKETS = "perf-brackets.data"  # [zram]
PERF_COMPRESSED = "perf-compressed.data"  # /lib/modules/zram.ko.xz, or .zst
PERF_KCORE = "perf-kcore"
SIMPLEPERF = "simpleperf.data"
# simpleperf's branch lists, made with and without the modules' files. The old ones are from before
# it wrote kernel_module_info.
LIST_WITH_KO, LIST_WITHOUT_KO = "with-ko.branch_list", "without-ko.branch_list"
OLD_LIST_WITH_KO, OLD_LIST_WITHOUT_KO = "old-with-ko.branch_list", "old-without-ko.branch_list"
SIMPLEPERF_LISTS = LIST_WITH_KO, LIST_WITHOUT_KO, OLD_LIST_WITH_KO, OLD_LIST_WITHOUT_KO


class KernelSymbol(NamedTuple):
    address: int
    type: str
    name: str
    module: str = ""  # In brackets.

    @property
    def is_code(self) -> bool:
        return self.type in "tTwW"


class Module(NamedTuple):
    base: int
    size: int
    name: str


class Run:
    def __init__(self, kernel: Kernel, folder: Path) -> None:
        self.kernel = kernel
        self.folder = folder
        self.kcore_dir = folder / PERF_KCORE / "kcore_dir"

    def rows(self, file: str | Path) -> list[list[str]]:
        return [line.split() for line in (self.folder / file).read_text().splitlines()]

    def tally(self, file: str) -> list[tuple[int, int, int]]:
        """The rows of `truth`, `branches` or `calls`."""
        return [(int(left, 16), int(right, 16), int(n)) for left, right, n in self.rows(file)]

    @cached_property
    def kallsyms(self) -> list[KernelSymbol]:
        rows = self.rows(self.kcore_dir / "kallsyms")
        return sorted(KernelSymbol(int(address, 16), *rest) for address, *rest in rows)

    @cached_property
    def symbols(self) -> dict[str, int]:
        """vmlinux's."""
        return {symbol.name: symbol.address for symbol in self.kallsyms if not symbol.module}

    @cached_property
    def modules(self) -> list[Module]:
        rows = self.rows(self.kcore_dir / "modules")
        return sorted(Module(int(row[5], 16), int(row[1]), row[0]) for row in rows)

    @cached_property
    def module_sections(self) -> dict[tuple[str, str], int]:
        rows = self.rows("sections")
        return {(module, section): int(address, 16) for module, section, address in rows}
