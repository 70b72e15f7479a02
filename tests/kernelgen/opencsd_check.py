"""Has OpenCSD's trc_pkt_lister decode a run's trace against the guest's memory."""

import re
import subprocess
from collections import Counter
from pathlib import Path

from elf_image import read_core
from kernel_run import PERF, Run
from perf_recording import REGISTERS
from perfdata import AUXTRACE, PerfData


def write_snapshot(run: Run, folder: Path) -> None:
    """The run must be in ETMv4."""
    registers = {f"TRCIDR{number}": 0 for number in range(9, 14)} | REGISTERS["etm4"]
    words = {
        "snapshot.ini": "[snapshot] version=1.0 [device_list] device0=cpu.ini device1=etm.ini "
        "[trace] metadata=trace.ini",
        "cpu.ini": "[device] name=cpu class=core type=Cortex-A53 [regs] PC(size:64)=0",
        "etm.ini": "[device] name=etm class=trace_source type=ETM4 [regs] "
        + " ".join(f"{name}={value:#x}" for name, value in registers.items()),
        "trace.ini": "[trace_buffers] buffers=buffer [buffer] name=sink file=trace.bin "
        "format=coresight [source_buffers] etm=sink [core_trace_sources] cpu=etm",
    }
    for number, (address, code) in enumerate(read_core(run.kcore_dir / "kcore").items()):
        (folder / f"{number}.bin").write_bytes(code)
        words["cpu.ini"] += f" [dump{number}] file={number}.bin address={address:#x}"
        words["cpu.ini"] += f" length={len(code):#x}"
    for name, text in words.items():
        (folder / name).write_text(text.replace(" ", "\n") + "\n")
    buffers = PerfData.read(run.folder / PERF).of_type(AUXTRACE)
    (folder / "trace.bin").write_bytes(b"".join(buffer.trace for buffer in buffers))


def decoded_by_opencsd(run: Run, folder: Path) -> Counter[int]:
    """Instructions by run-time address. The lister prints every range, so take a short run."""
    write_snapshot(run, folder)
    command = ["trc_pkt_lister", "-ss_dir", ".", "-decode_only", "-logstdout"]
    listing = subprocess.check_output(command, cwd=folder, text=True)
    ranges = Counter(re.findall(r"exec range=0x(\w+):\[0x(\w+)\]", listing))
    counts: Counter[int] = Counter()
    for (first, end), times in ranges.items():
        for address in range(int(first, 16), int(end, 16), 4):
            counts[address] += times
    return counts
