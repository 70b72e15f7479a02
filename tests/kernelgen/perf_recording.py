"""Writes a run's trace as `perf record -e cs_etm//k -a` or `simpleperf record -e cs-etm:k -a`
would on one CPU."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import perfdata
from elf_image import ElfImage
from kernel_run import Module, Run
from perfdata import PerfData, Record

KERNEL_PATH = "[kernel.kallsyms]"
PIDS = 1, 50  # As in kernel_trace_unit.cc.
NO_PID, PMU_TYPE, EVENT_ID, IN_KERNEL = 2**32 - 1, 8, 1, 1
RELEASE, ARCHITECTURE, CPU_COUNT, PMU_NAMES = 4, 6, 7, 16

# Context ids and timestamps are on. WFI and WFE make no atom.
COMMON_REGISTERS = {"TRCCONFIGR": 0x840, "TRCTRACEIDR": 0x10}
REGISTERS = {
    "etm4": COMMON_REGISTERS
    | {
        "TRCIDR0": 0x28000EA1,
        "TRCIDR1": 0x4100F432,
        "TRCIDR2": 0x40001088,
        "TRCIDR8": 0,
        "TRCAUTHSTATUS": 0xCC,
    },
    "ete": COMMON_REGISTERS
    | {
        "TRCIDR0": 0x28800EA1,
        "TRCIDR1": 0x4100FFF0,
        "TRCIDR2": 0x40001088,
        "TRCIDR8": 0,
        "TRCAUTHSTATUS": 0xCC,
        "TRCDEVARCH": 0x47715A13,
    },
}
UNIT_MAGIC = {"etm4": 0x4040404040404040, "ete": 0x5050505050505050}

ModuleNamer = Callable[[Module], str]


def by_file(module: Module) -> str:
    return f"/lib/modules/{module.name}.ko"


def by_compressed_file(module: Module) -> str:
    return by_file(module) + (".xz" if module.name == "zram" else ".zst")


def in_brackets(module: Module) -> str:
    """When the recorder finds no file for it."""
    return f"[{module.name}]"


def padded(text: str, unit: int) -> bytes:
    return text.encode() + bytes(unit - len(text) % unit)


def sized_string(text: str) -> bytes:
    return struct.pack("<I", len(padded(text, 64))) + padded(text, 64)


def event(kind: int, body: bytes, time: int = 0, misc: int = 0) -> Record:
    return Record(kind, body + struct.pack("<IIQQQ", 1, 1, time, 0, EVENT_ID), misc)


def mapping(start: int, size: int, offset: int, name: str) -> Record:
    body = struct.pack("<IIQQQ", NO_PID, 0, start, size, offset) + padded(name, 8)
    return event(perfdata.MMAP, body, misc=IN_KERNEL)


def attribute() -> tuple[bytes, bytes]:
    context_ids, timestamps = 1 << 14, 1 << 28
    ip_tid_time_cpu_identifier, read_id = 0x10087, 4
    exclude_user, sample_id_all = 1 << 4, 1 << 18
    fields = struct.pack("<IIQQ", PMU_TYPE, 128, context_ids | timestamps, 1)
    fields += struct.pack("<3Q", ip_tid_time_cpu_identifier, read_id, exclude_user | sample_id_all)
    return fields.ljust(128, b"\0"), struct.pack("<Q", EVENT_ID)


def trace_header(protocol: str) -> Record:
    cs_etm, version, cpus, registers = 3, 1, 1, REGISTERS[protocol].values()
    body = struct.pack("<IIQIIQ", cs_etm, 0, version, cpus, PMU_TYPE, 0)
    body += struct.pack("<3Q", UNIT_MAGIC[protocol], 0, len(registers))
    return Record(perfdata.AUXTRACE_INFO, body + struct.pack(f"<{len(registers)}Q", *registers))


def chunks_of(run: Run) -> Iterator[bytes]:
    trace, at = (run.folder / "trace").read_bytes(), 0
    while at < len(trace):
        (size,) = struct.unpack_from("<Q", trace, at)
        at += 8 + size
        yield trace[at - size : at]


def trace_records(run: Run, protocol: str) -> Iterator[Record]:
    for pid in PIDS:
        yield event(perfdata.COMM, struct.pack("<II", pid, pid) + padded("init", 8))
    yield event(perfdata.ITRACE_START, struct.pack("<II", 1, 1), time=100)
    offset, unformatted = 0, 0x100 * (protocol == "ete")
    for chunk in chunks_of(run):
        yield event(
            perfdata.AUX, struct.pack("<3Q", offset, len(chunk), unformatted), 10**9 + offset
        )
        chunk += bytes(-len(chunk) % 8)
        body = struct.pack("<3Q4I", len(chunk), offset, 0, 0, NO_PID, 0, 0)
        yield Record(perfdata.AUXTRACE, body, trace=chunk)
        yield Record(perfdata.FINISHED_ROUND)
        offset += len(chunk)


def build_ids(run: Run, name: ModuleNamer) -> dict[str, bytes]:
    """By recorded path."""
    files = {KERNEL_PATH: "vmlinux"} | {name(m): f"{m.name}.ko" for m in run.modules}
    return {path: ElfImage(run.kernel.symdir / file).build_id for path, file in files.items()}


def recording(run: Run, protocol: str, kernel: list[Record], name: ModuleNamer) -> PerfData:
    modules = [mapping(module.base, module.size, 0, name(module)) for module in run.modules]
    records = [trace_header(protocol), *kernel, *modules, *trace_records(run, protocol)]
    release = run.kernel.variant.package.removeprefix("linux-source-")
    features = {RELEASE: sized_string(release), ARCHITECTURE: sized_string("aarch64")}
    return PerfData([attribute()], records, features)


def write_perf(path: Path, run: Run, protocol: str, name: ModuleNamer = by_file) -> None:
    anchor = "_text" if "_text" in run.symbols else "_stext"
    start, end = run.symbols[anchor], run.symbols.get("_edata", run.symbols["_etext"])
    data = recording(
        run, protocol, [mapping(start, end - start, start, KERNEL_PATH + anchor)], name
    )
    has_size = 1 << 15
    data.features[perfdata.BUILD_IDS] = b"".join(
        Record(
            0, struct.pack("<I20sI", NO_PID, id, 20) + padded(file, 64), IN_KERNEL | has_size
        ).pack()
        for file, id in build_ids(run, name).items()
    )
    data.features[CPU_COUNT] = struct.pack("<II", 1, 1)
    data.features[PMU_NAMES] = struct.pack("<II", 1, PMU_TYPE) + sized_string("cs_etm")
    data.write(path)


def kallsyms_records(run: Run) -> list[Record]:
    """One record of simpleperf's, which is too long for a header and so is split."""
    kernel_symbols, split, split_end, part_bytes = 32769, 32772, 32773, 65000
    text = (run.kcore_dir / "kallsyms").read_text()
    body = struct.pack("<I", len(text)) + padded(text, 8)
    whole = Record(kernel_symbols, body, misc=(8 + len(body)) >> 16).pack()
    parts = [Record(split, whole[at : at + part_bytes]) for at in range(0, len(whole), part_bytes)]
    return [*parts, Record(split_end)]


def write_simpleperf(path: Path, run: Run, protocol: str) -> None:
    start, build_id_record = run.symbols["_stext"], 67
    kernel = mapping(start, 2**64 - 1 - start, 0, KERNEL_PATH + "_stext")
    data = recording(run, protocol, [*kallsyms_records(run), kernel], by_file)
    data.drop(perfdata.FINISHED_ROUND)
    data.features[perfdata.BUILD_IDS] = b"".join(
        Record(
            build_id_record, struct.pack("<I24s", NO_PID, id) + padded(file, 64), IN_KERNEL
        ).pack()
        for file, id in build_ids(run, by_file).items()
    )
    meta = ["event_type_info", f"cs-etm,{PMU_TYPE},0", "system_wide_collection", "true"]
    data.features[perfdata.META_INFO] = b"".join(padded(word, 1) for word in meta)
    data.write(path)
