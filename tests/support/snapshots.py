"""The files of a small Arm trace snapshot."""

from pathlib import Path
from typing import Callable

from scenario import SYNC, TAKEN, address, start

WORDS = {
    "snapshot.ini": "[snapshot] [device_list] a=cpu.ini b=ete.ini [trace] metadata=trace.ini",
    "cpu.ini": "[device] name=cpu type=Cortex-A510 [dump] file=code.bin address=0x8000 offset=4",
    "ete.ini": "[device] name=ete type=ETE [regs] TRCCONFIGR(id:0x4)=1 TRCIDR0(0x78)=0x28000ea1 "
    "TRCIDR2=0x40001088 TRCDEVARCH=0x47705a13",
    "trace.ini": "[trace_buffers] buffers=one [one] name=etb file=trace.bin format=source_data "
    "[source_buffers] ete=etb [core_trace_sources] cpu=ete",
}
FILES = {name: words.replace(" ", "\n").replace("code", "my code") for name, words in WORDS.items()}
CODE = bytes.fromhex("00000000 1f2003d5 c0035fd6")  # nop; ret
TRACE = SYNC + start(0x8000) + (TAKEN + address(0x8000)) * 5


def write_snapshot(save: Callable[[str], str] = str) -> Path:
    folder = Path("a snapshot")
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_bytes(save(text).encode())
    (folder / "my code.bin").write_bytes(CODE)
    (folder / "trace.bin").write_bytes(TRACE)
    return folder
