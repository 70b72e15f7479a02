"""Simulates a system-wide recording of a Machine, with its truth.

The two programs take turns at each system call. Interrupts come at seeded random places, in user,
kernel and module code and in other interrupts.
"""

import random
import struct
from collections import defaultdict
from pathlib import Path

import perfdata
from counts import Counts
from kernel_machine import BASES, HEAD_SIZE, KERNEL, LINK_ADDRESS, MODULE, PROGRAMS, Machine, Step
from perfdata import Record, padded
from scenario import NOT_TAKEN, SYNC, TAKEN, Scenario, address

SVC, ISB = 0xD4000001, 0xD5033FDF
SYSTEM_CALL, INTERRUPT = b"\x06\x05", b"\x06\x1d"
USER_BASE = 0x5500000000
SIMPLEPERF_SYMBOLS = 32769


def is_indirect(opcode: int) -> bool:
    return opcode >> 25 == 0b1101011


def is_direct(opcode: int) -> bool:
    return opcode >> 26 & 31 in (0b00101, 0b01101) or opcode >> 24 == 0x54


class Boot:
    def __init__(self, machine: Machine, slide: int = 0, seed: int = 0, rate: float = 0) -> None:
        self.machine, self.random, self.interrupt_rate = machine, random.Random(seed), rate
        self.bases = dict.fromkeys(PROGRAMS.values(), USER_BASE)
        self.bases |= {KERNEL: LINK_ADDRESS + slide, MODULE: 0xFFFF800001000000 + slide // 2}
        self.truth: dict[str, Counts] = defaultdict(Counts)
        self.system_calls = 0
        self.trace = bytearray(SYNC + b"\x04")
        self.context: tuple[bool, int] | None = None
        self.needs_address = True
        waiting = {pid: list(steps[:-1]) for pid, steps in machine.programs.items()}
        self.pid: int = next(iter(waiting))
        while steps := waiting[self.pid]:
            calls = [i + 1 for i, step in enumerate(steps) if step.opcode == SVC]
            if not calls:
                break
            waiting[self.pid] = steps[calls[0] :]
            self.run(steps[: calls[0]], steps[calls[0]])
            self.take_exception(SYSTEM_CALL, steps[calls[0]])
            self.run(machine.system_call, None, switches=True)
            self.system_calls += 1
        self.give_address(steps[0])

    def runtime(self, step: Step) -> int:
        return self.bases[step.binary] + step.offset

    def give_address(self, step: Step) -> None:
        if not self.needs_address:
            return
        context = (step.binary in (KERNEL, MODULE), self.pid)
        if context == self.context:
            self.trace += address(self.runtime(step))
        else:
            self.trace += address(self.runtime(step), b"\x85")
            self.trace += struct.pack("<BI", 0xB0 | context[0], self.pid)
        self.context, self.needs_address = context, False

    def take_exception(self, packet: bytes, returns_to: Step) -> None:
        self.give_address(returns_to)
        self.trace += packet + address(self.runtime(returns_to))
        self.needs_address = True

    def run(
        self, steps: list[Step], then: Step | None, depth: int = 0, switches: bool = False
    ) -> None:
        for step, after in zip(steps, [*steps[1:], then], strict=True):
            while depth < 2 and not step.is_in_plt and self.random.random() < self.interrupt_rate:
                self.take_exception(INTERRUPT, step)
                self.run(self.machine.interrupt, None, depth + 1)
            self.give_address(step)
            self.execute(step, after)
            if switches and step.opcode == ISB:
                self.pid = next(pid for pid in PROGRAMS if pid != self.pid)
                self.context = (True, self.pid)
                self.trace += struct.pack("<BBI", 0x81, 0xB1, self.pid)

    def execute(self, step: Step, after: Step | None) -> None:
        stays = after is not None and after.binary == step.binary and not after.is_in_plt
        goes_on = after is not None and stays and after.offset == step.offset + 4
        if is_direct(step.opcode) or is_indirect(step.opcode) or step.opcode == ISB:
            self.trace += NOT_TAKEN if goes_on and is_direct(step.opcode) else TAKEN
        self.needs_address = is_indirect(step.opcode)
        if step.is_in_plt:
            return
        counts, offset = self.truth[step.binary], self.machine.file_offset(step)
        counts.instructions[offset] += 1
        if after and not goes_on:
            counts.branches[offset, self.machine.file_offset(after) if stays else 0] += 1

    def kallsyms(self) -> str:
        """Names only one of the module's functions, so its other section must be worked out."""
        offset = self.machine.symbols["driver_poll"] - BASES[MODULE]
        return f"{self.bases[MODULE] + offset:x} t driver_poll\t[driver]\n"

    def kcore(self) -> bytes:
        parts = [(self.bases[binary], self.machine.memory[binary]) for binary in (KERNEL, MODULE)]
        core, aarch64 = 4, 183
        header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
        header += struct.pack("<HHIQQQI6H", core, aarch64, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
        offset = len(header) + 56 * len(parts)
        for base, code in parts:
            header += struct.pack("<II6Q", 1, 7, offset, base, 0, len(code), len(code), 4)
            offset += len(code)
        return header + b"".join(code for _, code in parts)

    def recording(self, symbol: str = "_text", hidden: bool = False) -> Scenario:
        scenario = Scenario()

        def map_code(pid: int, binary: str, name: str, base: int, offset: int) -> None:
            size = len(self.machine.memory[binary]) + self.bases[binary] - base
            is_kernel = pid not in PROGRAMS
            if hidden and is_kernel:
                base = offset = 0
            fields = (pid, pid, base, size, offset, 20, self.machine.build_ids[binary], 5, 2)
            body = struct.pack("<IIQQQB3x20sII", *fields) + padded(name)
            scenario.event(perfdata.MMAP2, body, pid, 1 << 14 | (1 if is_kernel else 2))

        start = self.bases[KERNEL] + HEAD_SIZE * (symbol == "_stext")
        map_code(2**32 - 1, KERNEL, KERNEL + symbol, start, start)
        map_code(2**32 - 1, MODULE, MODULE, self.bases[MODULE], 0)
        for pid, program in PROGRAMS.items():
            scenario.name(pid, program)
            map_code(pid, program, program, USER_BASE, self.machine.text_offsets[program])
        scenario.chunk(bytes(self.trace), pid=10)
        return scenario

    def write(self, name: str, symbol: str = "_text") -> Path:
        """With the module's symbols in a record, as simpleperf stores them."""
        data = self.recording(symbol).data
        text = padded(self.kallsyms())
        data.records.insert(0, Record(SIMPLEPERF_SYMBOLS, struct.pack("<I", len(text)) + text))
        return data.write(Path(name))

    def write_with_kcore(self, name: str) -> Path:
        copies = Path(name, "kcore_dir")
        copies.mkdir(parents=True)
        (copies / "kcore").write_bytes(self.kcore())
        (copies / "kallsyms").write_text(self.kallsyms())
        self.recording().data.write(Path(name, "data"))
        return Path(name)
