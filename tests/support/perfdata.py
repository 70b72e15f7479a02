"""Takes a perf.data file apart and puts it together again, so that tests can change it."""

import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

MMAP, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START, HW_ID = 1, 3, 4, 7, 9, 10, 11, 12, 21
FINISHED_ROUND, AUXTRACE_INFO, AUXTRACE = 68, 70, 71
TIME_CONV, COMPRESSED, COMPRESSED2 = 79, 81, 83
BUILD_IDS, AUXTRACE_INDEX, COMPRESSION, META_INFO = 2, 18, 27, 129


def zstd(data: bytes) -> bytes:
    return subprocess.check_output(["zstd", "-c", "--no-check"], input=data)


def padded(text: str) -> bytes:
    return text.encode() + bytes(8 - len(text.encode()) % 8)


@dataclass
class Record:
    type: int
    body: bytes = b""
    misc: int = 0
    trace: bytes = b""  # What follows an AUXTRACE record.

    def pack(self) -> bytes:
        header = struct.pack("<IHH", self.type, self.misc, (8 + len(self.body)) % 65536)
        return header + self.body + self.trace

    def put(self, offset: int, layout: str, *values: int) -> None:
        body = bytearray(self.body)
        struct.pack_into("<" + layout, body, offset, *values)
        self.body = bytes(body)

    def get(self, offset: int, layout: str = "Q") -> int:
        return int(struct.unpack_from("<" + layout, self.body, offset)[0])


def unpack_records(data: bytes) -> list[Record]:
    records, at = [], 0
    while at < len(data):
        kind, misc, size = struct.unpack_from("<IHH", data, at)
        record = Record(kind, data[at + 8 : at + size], misc)
        at += size
        if kind == AUXTRACE:
            record.trace = data[at : at + record.get(0)]
            at += len(record.trace)
        records.append(record)
    return records


@dataclass
class PerfData:
    events: list[tuple[bytes, bytes]]  # Each one's attribute and ids.
    records: list[Record]
    features: dict[int, bytes] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "PerfData":
        data = path.read_bytes()

        def section(at: int) -> bytes:
            offset, size = struct.unpack_from("<QQ", data, at)
            return data[offset : offset + size]

        entry, start, size, data_start, data_size = struct.unpack_from("<5Q", data, 16)
        entries = range(start, start + size, entry)
        present = int.from_bytes(data[72:104], "little")
        bits = [bit for bit in range(256) if present >> bit & 1]
        return PerfData(
            [(data[at : at + entry - 16], section(at + entry - 16)) for at in entries],
            unpack_records(section(40)),
            {bit: section(data_start + data_size + 16 * i) for i, bit in enumerate(bits)},
        )

    def of_type(self, *types: int) -> list[Record]:
        return [record for record in self.records if record.type in types]

    def drop(self, *types: int) -> None:
        self.records = [record for record in self.records if record.type not in types]

    def compress_kernel_records(self, kind: int = COMPRESSED) -> None:
        """As `record -z` does. The parts are small, so that records straddle them."""
        plain = b"".join(r.pack() for r in self.records if r.type < 64)
        parts = [zstd(plain[at : at + 100]) for at in range(0, len(plain), 100)]
        if kind == COMPRESSED2:
            parts = [struct.pack("<Q", len(part)) + part + bytes(-len(part) % 8) for part in parts]
        header, *others = [r for r in self.records if r.type >= 64]
        self.records = [header, *(Record(kind, part) for part in parts), *others]
        self.features[COMPRESSION] = struct.pack("<5I", 1, 1, 1, 3, 1 << 20)

    def compress_trace(self) -> None:
        """As only simpleperf's `record -z` does."""
        for buffer in self.of_type(AUXTRACE):
            buffer.trace = zstd(buffer.trace)
            buffer.put(0, "Q", len(buffer.trace))

    def move_mappings_as_simpleperf_does(self) -> None:
        """The last is split into parts, and the others become the initial map."""
        *initial, last = self.of_type(MMAP2)
        self.features[134] = b"".join(record.pack() for record in initial)
        self.drop(MMAP2, COMM)
        parts = [Record(32772, last.pack()[:48]), Record(32772, last.pack()[48:])]
        self.records[1:1] = [*parts, Record(32773)]

    def as_pipe(self) -> bytes:
        """As from `perf record -o -`, which has no sections."""
        records = [Record(64, attribute + ids) for attribute, ids in self.events]
        records += [Record(80, struct.pack("<Q", bit) + self.features[bit]) for bit in (4, 6, 7)]
        records += [
            Record(67, e.body, e.misc) for e in unpack_records(self.features.get(BUILD_IDS, b""))
        ]
        return (
            b"PERFILE2" + struct.pack("<Q", 16) + b"".join(r.pack() for r in records + self.records)
        )

    def write(self, path: Path) -> Path:
        ids, entries = b"", b""
        for attribute, event_ids in self.events:
            entries += attribute + struct.pack("<QQ", 104 + len(ids), len(event_ids))
            ids += event_ids
        data_start = 104 + len(ids) + len(entries)
        data, index = bytearray(), b""
        for record in self.records:
            if record.type == AUXTRACE:
                index += struct.pack("<QQ", data_start + len(data), 48)
            data += record.pack()
        features = dict(self.features)
        count = b"" if META_INFO in features else struct.pack("<Q", len(index) // 16)
        features[AUXTRACE_INDEX] = count + index

        table, bodies = b"", b""
        for _, body in sorted(features.items()):
            at = data_start + len(data) + 16 * len(features) + len(bodies)
            table += struct.pack("<QQ", at, len(body))
            bodies += body
        sizes = (len(self.events[0][0]) + 16, 104 + len(ids), len(entries), data_start, len(data))
        header = struct.pack("<8s6Q16x", b"PERFILE2", 104, *sizes)
        present = sum(1 << bit for bit in features).to_bytes(32, "little")
        path.write_bytes(header + present + ids + entries + data + table + bodies)
        return path
