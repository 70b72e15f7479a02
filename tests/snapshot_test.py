"""Snapshot folders, as people save and edit them."""

from pathlib import Path

import pytest

from scenario import SYNC, TAKEN, address, start
from tools import fails, stats

WORDS = {
    "snapshot.ini": "[snapshot] [device_list] a=cpu.ini b=ete.ini [trace] metadata=trace.ini",
    "cpu.ini": "[device] name=cpu type=Cortex-A510 [dump] file=code.bin address=0x8000 offset=4",
    "ete.ini": "[device] name=ete type=ETE [regs] TRCCONFIGR(id:0x4)=1 TRCIDR0(0x78)=0x28000ea1 "
    "TRCIDR2=0x40001088 TRCDEVARCH=0x47705a13",
    "trace.ini": "[trace_buffers] buffers=one [one] name=etb file=trace.bin format=source_data "
    "[source_buffers] ete=etb [core_trace_sources] cpu=ete",
}
FILES = {name: words.replace(" ", "\n").replace("code", "my code") for name, words in WORDS.items()}


def snapshot(save):
    folder = Path("a snapshot")
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_bytes(save(text).encode())
    (folder / "my code.bin").write_bytes(bytes.fromhex("00000000 1f2003d5 c0035fd6"))  # nop; ret
    (folder / "trace.bin").write_bytes(SYNC + start(0x8000) + (TAKEN + address(0x8000)) * 5)
    return folder


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  # checked\n  ").replace("=", " = "),
        lambda text: text.replace("[device]\nname=", "[Device]\nNAME=").replace(
            "cpu=ete", "CPU=Ete"
        ),
    ],
)
def test_the_same_however_it_is_saved(save):
    assert stats(snapshot(save))["instructions"] == 10


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("0x8000", "00008000", "cpu.ini: in [dump], 'address' is '00008000'"),
        ("address=0x8000", "address=0x8000\naddress=0x9000", "two values"),
        ("metadata=trace.ini", "metadata=", "has no 'metadata'"),
        ("trace.bin", "absent.bin", "absent.bin cannot be read"),
        ("source_data", "dstream_coresight", "dstream_coresight"),
        ("[regs]", "regs", "ete.ini: line 4"),
    ],
)
def test_what_is_unclear_is_named(old, new, cause):
    assert cause in fails("decode", snapshot(lambda text: text.replace(old, new)))
