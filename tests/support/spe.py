"""Simulated Arm SPE: samples the branches of a truth file, and scores counts against it.

Packets follow Linux's tools/perf/util/arm-spe-decoder, and the headers arm-spe.h there.
"""

import random
import re
import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import perfdata
from perfdata import PerfData, Record, padded

RETIRED, NOT_TAKEN, MISPREDICTED = 1 << 1, 1 << 6, 1 << 7
BRANCH, LOAD, CONDITIONAL, INDIRECT = 0x4A, 0x49, 1, 2
TIMESTAMPS, JITTER, BRANCH_FILTER, LOAD_FILTER = 1, 1 << 16, 1 << 32, 1 << 33
PMU, PERIOD = 8, 10007
INTERVAL = (
    PERIOD // 256 * 256 + 128
)  # The driver drops the low byte, and jitter fills it at random.
Place = tuple[int, int]  # A binary's number, and an ELF address.


class Outcome(NamedTuple):
    source: Place
    target: Place
    is_taken: bool


def address(header: int, value: int) -> bytes:
    level = 2 if value >> 63 else 0
    return struct.pack("<BQ", header, value & (1 << 56) - 1 | 1 << 63 | level << 61)


def record(
    source: int,
    target: int,
    events: int = RETIRED,
    tid: int = 0,
    time: int = 0,
    kind: int = BRANCH,
    previous: int = 0,
) -> bytes:
    """As a Neoverse N1 lays one out, in 64 bytes. Without a time it ends with End."""
    data = address(0xB0, source) + (struct.pack("<BI", 0x65, tid) if tid else b"")
    data += struct.pack("<BBBH", kind, 0, 0x52, events) + b"\x99\x04\x00\x98\x06\x00"
    data += address(0xB1 if kind == BRANCH else 0xB2, target)
    data += address(0xB4, previous) if previous else b""
    return data.ljust(55, b"\0") + (struct.pack("<BQ", 0x71, time) if time else bytes(8) + b"\x01")


def attribute(
    config: int = TIMESTAMPS | JITTER | BRANCH_FILTER,
    interval: int = PERIOD,
    events: int = 0,
    latency: int = 0,
    absent_events: int = 0,
    pmu: int = PMU,
) -> bytes:
    fields, sample_id_all = 0x18087, 1 << 18  # IP, TID, TIME, CPU, DATA_SRC and IDENTIFIER.
    size = 136 if absent_events else 128
    start = (pmu, size, config, interval, fields, 0, sample_id_all, 0, events, latency)
    return (struct.pack("<II8Q", *start).ljust(128, b"\0") + struct.pack("<Q", absent_events))[
        :size
    ]


def header(version: int = 2, cpus: int = 1) -> Record:
    """Only CPU 0 belongs to the first PMU, and perf describes no other PMU."""
    words = [PMU, 1] if version == 1 else [version, 4, PMU, cpus]
    for cpu in range(cpus * (version > 1)):
        words += [
            0x1010101010101010,
            cpu,
            3,
            0x413FD0C1,
            *((2**64 - 1, 0) if cpu else (PMU, 1024)),
        ]
    return Record(perfdata.AUXTRACE_INFO, struct.pack(f"<II{len(words)}Q", 4, 0, *words))


def operation(word: int) -> int | None:
    """The operation packet's payload, if the instruction is a branch."""
    if word & 0xFF000000 == 0x54000000 or word & 0x7C000000 == 0x34000000:
        return CONDITIONAL
    if word & 0xFE000000 == 0xD6000000:
        return INDIRECT
    return 0 if word & 0x7C000000 == 0x14000000 else None


@dataclass
class Binary:
    path: str
    build_id: bytes
    slide: int  # An address less its file offset.
    elf: bytes
    base: int

    def operation_at(self, address: int) -> int | None:
        return operation(struct.unpack_from("<I", self.elf, address - self.slide)[0])

    def segments(self) -> list[tuple[int, int, int]]:
        """The address, offset and size of each that has code."""
        table, count = struct.unpack_from("<Q16xH", self.elf, 32)
        heads = [struct.unpack_from("<IIQQQQ", self.elf, table + 56 * i) for i in range(count)]
        return [(head[3], head[2], head[5]) for head in heads if head[0] == 1 and head[1] & 1]


class Run:
    """What QEMU ran."""

    def __init__(self, truth: Path, symdir: Path) -> None:
        self.binaries: list[Binary] = []
        self.counts: Counter[Place] = Counter()
        self.outcomes: Counter[Outcome] = Counter()
        for tag, *f in map(str.split, truth.read_text().splitlines()):
            if tag == "binary":
                elf = (symdir / f[1].lstrip("/")).read_bytes()
                base = 0 if elf[16] == 2 else 0xFFFF00000000 + (len(self.binaries) << 28)
                slide, build_id = int(f[3], 16) - int(f[4], 16), bytes.fromhex(f[2].strip("-"))
                self.binaries.append(Binary(f[1], build_id, slide, elf, base))
            elif tag == "range":
                for at in range(int(f[1], 16), int(f[2], 16) + 4, 4):
                    self.counts[int(f[0]), at] = int(f[3])
            elif tag == "branch":
                ends = (int(f[0]), int(f[1], 16)), (int(f[2]), int(f[3], 16))
                self.outcomes[Outcome(*ends, True)] += int(f[4])
        left = Counter(self.counts)
        for outcome, count in self.outcomes.items():
            left[outcome.source] -= count
        for (number, at), count in left.items():
            if count > 0 and self.binaries[number].operation_at(at) == CONDITIONAL:
                self.outcomes[Outcome((number, at), (number, at + 4), False)] = count

    def number_of(self, name: str) -> int:
        return next(i for i, each in enumerate(self.binaries) if each.path.endswith("/" + name))

    def sample(self, size: int, seed: int = 1, bias: float = 0) -> list[Outcome]:
        """With a bias, a branch that is itself a target is sampled that much more often, and one
        just after a target that much less, as in the Neoverse N1's erratum 1694299."""
        arrivals: Counter[Place] = Counter()
        for outcome, count in self.outcomes.items():
            arrivals[outcome.target] += count * outcome.is_taken

        def chance(outcome: Outcome) -> float:
            number, at = outcome.source
            behind = sum(arrivals[number, at - back] for back in (4, 8, 12)) / 3
            shift = (arrivals[number, at] - behind) / self.counts[outcome.source]
            return self.outcomes[outcome] * max(0.1, 1 + bias * shift)

        outcomes = list(self.outcomes)
        return random.Random(seed).choices(outcomes, [chance(each) for each in outcomes], k=size)

    def runtime(self, place: Place) -> int:
        return self.binaries[place[0]].base + place[1]

    def recording(self, samples: list[Outcome], repeats: int = 1) -> PerfData:
        """One record in twenty did not retire, and as many are loads."""
        pid, dice, packets = 77, random.Random(1), []
        for time, (source, target, is_taken) in enumerate(samples, 1000):
            ends = self.runtime(source), self.runtime(target)
            packets.append(record(*ends, RETIRED | NOT_TAKEN * (not is_taken), pid, time))
            if dice.random() < 0.1:
                kind, events = dice.choice([(BRANCH, 0), (LOAD, RETIRED)])
                packets.append(record(*ends, events, pid, time, kind))

        def event(kind: int, body: bytes, misc: int = 0, time: int = 1) -> Record:
            return Record(kind, body + struct.pack("<IIQQQ", pid, pid, time, 0, 1), misc)

        records = [Record(perfdata.TIME_CONV, struct.pack("<3Q", 0, 1, 0)), header()]
        records.append(event(perfdata.COMM, struct.pack("<II8s", pid, pid, b"app"), 1 << 13))
        for binary in self.binaries:
            for start, offset, size in binary.segments():
                place = binary.base + (start & ~4095), start % 4096 + size + 4095 & ~4095
                fields = (pid, pid, *place, offset & ~4095, len(binary.build_id), binary.build_id)
                body = struct.pack("<IIQQQB3x20sII", *fields, 5, 2) + padded(binary.path)
                records.append(event(perfdata.MMAP2, body, 2 | bool(binary.build_id) << 14))
        chunks = [b"".join(packets[at : at + 4096]) for at in range(0, len(packets), 4096)]
        offset = 0
        for chunk in chunks * repeats:
            time = 1000 + (offset + len(chunk)) // 64
            records.append(event(perfdata.AUX, struct.pack("<3Q", offset, len(chunk), 0), 0, time))
            body = struct.pack("<3Q4I", len(chunk), offset, 0, 0, pid, 0, 0)
            records += [
                Record(perfdata.AUXTRACE, body, trace=chunk),
                Record(perfdata.FINISHED_ROUND),
            ]
            offset += len(chunk)
        release, machine = (struct.pack("<I64s", 64, text) for text in (b"6.8.0", b"aarch64"))
        features = {4: release, 6: machine, 7: struct.pack("<II", 1, 1)}
        return PerfData([(attribute(), struct.pack("<Q", 1))], records, features)

    def read_forward(self, samples: list[Outcome], name: str) -> Counter[int]:
        """The counts that google/autofdo's method gives: from each target to the next branch."""
        number, counts = self.number_of(name), Counter[int]()
        for (binary, at), count in Counter(sample.target for sample in samples).items():
            while binary == number:
                counts[at] += count
                if self.binaries[number].operation_at(at) is not None:
                    break
                at += 4
        return counts

    def read_autofdo(self, text: str, name: str) -> Counter[int]:
        slide, counts = self.binaries[self.number_of(name)].slide, Counter[int]()
        for first, last, count in re.findall(r"^(\w+)-(\w+):(\d+)$", text, re.M):
            for at in range(int(first, 16), int(last, 16) + 4, 4):
                counts[at + slide] += int(count)
        return counts

    def error(self, counts: Counter[int], name: str) -> float:
        """One less the overlap with the true counts of that binary's instructions."""
        number = self.number_of(name)
        true = {at: count for (binary, at), count in self.counts.items() if binary == number}
        whole, found = sum(true.values()), sum(counts.values()) or 1
        return 1 - sum(min(count / whole, counts[at] / found) for at, count in true.items())
