"""Writes small recordings by hand, event by event, in Linux perf's dialect with ETE trace."""

import struct
from pathlib import Path

import perfdata
from perfdata import PerfData, Record, padded
from tools import run

SYNC = bytes(11) + b"\x80\x01\x00"
TAKEN, NOT_TAKEN = b"\xf7", b"\xf6"
IP, TID, TIME, CALLCHAIN, CPU, BRANCH_STACK, IDENTIFIER = 1, 2, 4, 32, 128, 1 << 11, 1 << 16
CODE_OFFSET = 0x1000
KERNEL_PID = 2**32 - 1
AT = 0x400000  # Where tests map a program.


def assemble(name: str, source: str, *flags: str, target: str = "aarch64-linux-gnu") -> None:
    """Makes symdir/NAME, whose code is at file offset 0x1000 and address 0x11000."""
    Path("symdir").mkdir(exist_ok=True)
    Path("code.s").write_text(source + "\n")
    layout = "-Wl,-Ttext=0x11000,-e,0x11000,-z,max-page-size=4096,--image-base=0x10000"
    command = ["clang-22", f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-static", layout]
    run(*command, *flags, "code.s", "-o", f"symdir/{name}")


def address(value: int, header: bytes = b"\x9d") -> bytes:
    return header + struct.pack(
        "<Q", value >> 2 & 0x7F | (value >> 9 & 0x7F) << 8 | value & ~0xFFFF
    )


def start(value: int, tid: int = 0) -> bytes:
    """Trace On and an address with its context, which has no thread if `tid` is 0."""
    return b"\x04" + address(value, b"\x85") + (struct.pack("<BI", 0xB0, tid) if tid else b"\x30")


def stop(value: int) -> bytes:
    """A system call that returns to `value`."""
    return b"\x06\x05" + address(value)


def timestamp(value: int) -> bytes:
    return b"\x02" + bytes([value & 0x7F | 0x80, value >> 7 & 0x7F | 0x80, value >> 14])


def calls(times: int, tid: int, at: int = AT) -> bytes:
    """That many runs of the function at `at`, whose only branch is its return."""
    return start(at, tid) + (TAKEN + address(at)) * times + stop(at)


def attribute(kind: int, sample_type: int, branch_sample_type: int = 0) -> bytes:
    sample_id_all = 1 << 18
    fields = struct.pack(
        "<IIQQQQQ24xQ", kind, 128, 0, 1, sample_type, 0, sample_id_all, branch_sample_type
    )
    return fields.ljust(128, b"\0")


class Scenario:
    """Each event comes 100 ns after the last. Trace timestamps count the same nanoseconds."""

    def __init__(self, cpus: int = 1) -> None:
        self.time = 0
        self.offsets = [0] * cpus
        header = struct.pack("<IIQIIQ", 3, 0, 2, cpus, 8, 0)
        for cpu in range(cpus):
            registers = [0x840, 0x10 + cpu % 48 * 2, 0x28000EA1, 0x4100FFF0, 0x40001088, 0, 0xCC]
            header += struct.pack("<12Q", 0x5050505050505050, cpu, 9, *registers, 0x47705A13, 1)
        clock = Record(perfdata.TIME_CONV, struct.pack("<3Q", 1, 2, 0))
        event = attribute(8, IP | TID | TIME | CPU | IDENTIFIER), struct.pack("<Q", 1)
        self.data = PerfData([event], [clock, Record(perfdata.AUXTRACE_INFO, header)])

    def event(self, kind: int, body: bytes, pid: int, misc: int = 0, cpu: int = 0) -> None:
        self.time += 100
        sample_id = struct.pack("<IIQQQ", pid, pid, self.time, cpu, 1)
        self.data.records.append(Record(kind, body + sample_id, misc))

    def name(self, pid: int, name: str, is_exec: bool = True) -> None:
        self.event(perfdata.COMM, struct.pack("<II", pid, pid) + padded(name), pid, is_exec << 13)

    def map(
        self,
        pid: int,
        at: int,
        path: str,
        offset: int = CODE_OFFSET,
        prot: int = 5,
        size: int = 0x1000,
        build_id: bytes = b"",
    ) -> None:
        fields = (pid, pid, at, size, offset, len(build_id), build_id, prot, 2)
        misc = (1 if pid == KERNEL_PID else 2) | bool(build_id) << 14
        self.event(perfdata.MMAP2, struct.pack("<IIQQQB3x20sII", *fields) + padded(path), pid, misc)

    def fork(self, parent: int, pid: int, tid: int) -> None:
        self.event(perfdata.FORK, struct.pack("<4IQ", pid, parent, tid, parent, self.time), parent)

    def exit(self, pid: int, tid: int) -> None:
        self.event(perfdata.EXIT, struct.pack("<4IQ", pid, 1, tid, 1, self.time), pid)

    def chunk(self, trace: bytes, pid: int = 1, cpu: int = 0, flags: int = 0x100) -> None:
        offset = self.offsets[cpu]
        self.event(perfdata.AUX, struct.pack("<3Q", offset, len(trace), flags), pid, cpu=cpu)
        trace += bytes(-len(trace) % 8)
        body = struct.pack("<3Q4I", len(trace), offset, 0, cpu, 2**32 - 1, cpu, 0)
        self.data.records.append(Record(perfdata.AUXTRACE, body, trace=trace))
        self.data.records.append(Record(perfdata.FINISHED_ROUND))
        self.offsets[cpu] += len(trace)

    def write(self, name: str = "scenario.data") -> Path:
        return self.data.write(Path(name))

    def as_pipe(self) -> bytes:
        self.data.features = {4: bytes(4), 6: bytes(4), 7: struct.pack("<II", 1, 1)}
        return self.data.as_pipe()


def running(*programs: str, cpus: int = 1) -> Scenario:
    """Processes 1, 2 and so on, each with its program at the same address."""
    scenario = Scenario(cpus)
    for pid, program in enumerate(programs, 1):
        scenario.name(pid, program)
        scenario.map(pid, AT, f"/{program}")
    return scenario
