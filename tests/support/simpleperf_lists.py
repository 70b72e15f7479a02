"""simpleperf's three generations of branch list, written here from their field numbers."""

import struct

import perfdata
from scenario import Scenario

BUILD_ID = b"0123456789abcdef" + b"0" * 24
MAGIC = b"simpleperf:EtmBranchList"


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def with_header(magic: bytes, compressed: bool, *messages: bytes) -> bytes:
    parts = [perfdata.zstd(part) if compressed else part for part in messages]
    return (
        magic
        + struct.pack("<IB", 1, compressed)
        + b"".join(struct.pack("<I", len(p)) + p for p in parts)
    )


def loop(start: int, count: int) -> bytes:
    """Atoms E, E, N and E."""
    return message((1, start), (2, message((1, b"\x0b"), (2, 4), (3, count))))


def old_list(count: int, start: int = 0x11000) -> bytes:
    return message((1, MAGIC), (2, message((1, b"/app"), (2, BUILD_ID), (3, loop(start, count)))))


def native_profile(*fields: tuple[int, int | bytes], compressed: bool = True) -> bytes:
    binaries = [(2, b""), (2, message((1, b"/app"), (2, BUILD_ID), (4, b"")))]
    return with_header(b"AndroidNativeBranchProfile\0\0", compressed, message(*binaries, *fields))


def in_a_recording(branch_list: bytes, has_records: bool = True) -> bytes:
    scenario = Scenario()
    scenario.data.records *= has_records
    scenario.data.features[133] = branch_list
    return scenario.write().read_bytes()


PATH_LISTS = {
    "bare": lambda: old_list(5),
    "made without the binary": lambda: old_list(5, start=0),
    "version 1": lambda: with_header(MAGIC, False, old_list(2), old_list(3)),
    "compressed": lambda: with_header(MAGIC, True, old_list(2), old_list(3)),
    "native": lambda: native_profile((1, 1), (4, message((1, 1), (2, loop(0x11000, 5))))),
    "native offsets": lambda: native_profile((4, message((1, 1), (2, loop(0x1000, 5)))), (6, 1)),
    "decode-etm": lambda: in_a_recording(with_header(MAGIC, False, old_list(5))),
    "decode-etm alone": lambda: in_a_recording(with_header(MAGIC, False, old_list(5)), False),
    "bare in zstd": lambda: perfdata.zstd(old_list(5)),
}
