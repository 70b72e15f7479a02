"""Just enough of ELF64 for vmlinux, modules and kcore."""

import mmap
import struct
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

SYMBOL_TABLE = 2
ALLOCATED_CODE = 2 | 4
PAGE = 4096


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def is_code(self) -> bool:
        return self.flags & ALLOCATED_CODE == ALLOCATED_CODE


class Symbol(NamedTuple):
    name: str
    section: str
    value: int


class ElfImage:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        table, count, names = struct.unpack_from("<Q12xHH", self.data, 40)
        rows = [struct.unpack_from("<IIQQQQI", self.data, table + 64 * i) for i in range(count)]
        self.sections = [Section(self.string_at(rows[names][4] + r[0]), *r[1:]) for r in rows]

    def string_at(self, offset: int) -> str:
        return self.data[offset : self.data.find(b"\0", offset)].decode()

    def bytes_of(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def section(self, *names: str) -> Section:
        return next(section for section in self.sections if section.name in names)

    @cached_property
    def code_symbols(self) -> list[Symbol]:
        """Functions and labels, without the mapping symbols."""
        table = next(section for section in self.sections if section.type == SYMBOL_TABLE)
        names = self.sections[table.link].offset
        code = {i: section.name for i, section in enumerate(self.sections) if section.is_code}
        symbols = (
            Symbol(self.string_at(names + name), code[section], value)
            for name, section, value in struct.iter_unpack("<I2xHQ8x", self.bytes_of(table))
            if name and section in code
        )
        return [symbol for symbol in symbols if not symbol.name.startswith("$")]

    @property
    def build_id(self) -> bytes:
        notes = self.bytes_of(self.section(".note.gnu.build-id", ".notes"))
        return notes.split(struct.pack("<3I4s", 4, 20, 3, b"GNU"))[1][:20]


def write_core(path: Path, memory: dict[int, bytes]) -> None:
    core, aarch64, loadable, any_access = 4, 183, 1, 7
    header = struct.pack("<16sHHI", b"\x7fELF\2\1\1", core, aarch64, 1)
    header += struct.pack("<3QI6H", 0, 64, 0, 0, 64, 56, len(memory), 0, 0, 0)
    offset = PAGE
    for address, part in memory.items():
        size = len(part)
        header += struct.pack("<II6Q", loadable, any_access, offset, address, 0, size, size, PAGE)
        offset += size
    path.write_bytes(header.ljust(PAGE, b"\0") + b"".join(memory.values()))


def read_core(path: Path) -> dict[int, bytes]:
    data = path.read_bytes()
    segments = (struct.unpack_from("<8xQQ8xQ", data, 64 + 56 * i) for i in range(data[56]))
    return {address: data[offset : offset + size] for offset, address, size in segments}
