"""Writes the branch list that `simpleperf inject --output branch-list` would make of a run on the
device, where there is no vmlinux.

This follows simpleperf's source, in simpleperf/ of AOSP's platform/system/extras, and each function
names its model there. It has never been compared with a list that simpleperf made of this trace.
"""

import struct
from collections import Counter, defaultdict
from pathlib import Path

from elf_image import ElfImage
from kernel_run import KernelSymbol, Module, Run
from perf_recording import KERNEL_PATH, build_ids, by_file, in_brackets

MAGIC = b"simpleperf:EtmBranchList"
KERNEL, KERNEL_MODULE = 1, 2

# How often each string of atoms followed each address.
BranchMap = dict[int, Counter[str]]
Field = tuple[int, int | bytes]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: Field) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
        if value != 0
    )


def module_at(run: Run, address: int) -> Module | None:
    """ThreadTree::InsertMap in thread_tree.cpp: a later mapping hides an earlier one."""
    return next((m for m in reversed(run.modules) if 0 <= address - m.base < m.size), None)


def branch_maps(run: Run) -> dict[Module | None, BranchMap]:
    """BranchListParser in ETMDecoder.cpp. It sees packets and no code: every address ends a path,
    a path without atoms is dropped, and a path belongs whole to the binary in which it starts.
    None is the kernel, whose mapping reaches to the end of memory."""
    maps: dict[Module | None, BranchMap] = defaultdict(lambda: defaultdict(Counter))
    for start, atoms, _, _, count in run.rows("paths"):
        address = int(start, 16)
        module = module_at(run, address)
        if atoms != "-" and (module or address >= run.symbols["_stext"]):
            maps[module][address][atoms] += int(count)
    return maps


def first_symbol(run: Run, module: Module) -> tuple[KernelSymbol, int]:
    """KernelModuleDso::FindFirstSymbolInMemory in dso.cpp, and the symbol's length, which
    SortAndFixSymbols there takes to the next one."""
    symbols = [s for s in run.kallsyms if s.is_code and s.address >= module.base]
    at = next(i for i, symbol in enumerate(symbols) if not symbol.name.startswith("$"))
    return symbols[at], symbols[at + 1].address - symbols[at].address


def module_shift(run: Run, module: Module, has_file: bool, is_old: bool) -> int:
    """What KernelModuleDso::IpToVaddrInFile and CalculateMinVaddr, in dso.cpp, take off a run-time
    address. When they learn nothing, the old code takes off the base, and the new code nothing."""
    min_vaddr = memory_offset = 0
    if has_file:
        first, _ = first_symbol(run, module)
        for symbol in ElfImage(run.kernel.symdir / f"{module.name}.ko").code_symbols:
            if (symbol.name, symbol.section) == (first.name, ".text"):
                min_vaddr, memory_offset = symbol.value, first.address - module.base
    return module.base + memory_offset - min_vaddr if is_old or min_vaddr or memory_offset else 0


def kernel_module_info(run: Run, module: Module) -> Field:
    """BranchListProtoWriter::Write in BranchListFile.cpp. The schema of this message was not at
    hand: its field numbers are assumed, from the order in which that function sets them."""
    symbol, length = first_symbol(run, module)
    memory = (1, module.base), (2, module.base + module.size)
    return 6, message(*memory, (3, symbol.name.encode()), (4, symbol.address), (5, length))


def addresses(branch_map: BranchMap, shift: int) -> list[Field]:
    """BranchListProtoWriter::Write and ETMBranchToProtoString in BranchListFile.cpp."""

    def branch(atoms: str, count: int) -> Field:
        bits = int(atoms[::-1].replace("E", "1").replace("N", "0"), 2)
        packed = bits.to_bytes((len(atoms) + 7) // 8, "little")
        return 2, message((1, packed), (2, len(atoms)), (3, count))

    return [
        (3, message((1, (address - shift) % 2**64), *(branch(*row) for row in paths.items())))
        for address, paths in branch_map.items()
    ]


def write_branch_list(path: Path, run: Run, has_files: bool, is_old: bool) -> None:
    name = by_file if has_files else in_brackets
    ids, binaries = build_ids(run, name), []
    for module, branch_map in branch_maps(run).items():
        recorded = name(module) if module else KERNEL_PATH
        fields: list[Field] = [(1, recorded.encode()), (2, ids[recorded].hex().encode())]
        if module:
            fields += addresses(branch_map, module_shift(run, module, has_files, is_old))
            fields += [(4, KERNEL_MODULE), *([] if is_old else [kernel_module_info(run, module)])]
        else:
            fields += addresses(branch_map, 0)
            fields += [(4, KERNEL), (5, message((1, run.symbols["_stext"])))]
        binaries.append((2, message(*fields)))
    body = message(*binaries)
    version, is_compressed = 1, False
    path.write_bytes(MAGIC + struct.pack("<I?I", version, is_compressed, len(body)) + body)
