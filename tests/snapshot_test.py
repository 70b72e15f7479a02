"""Snapshot folders, as people save and edit them."""

from pathlib import Path

import pytest

from scenario import SYNC, TAKEN, address, start
from tools import fails, stats

FILES = {
    "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\na=cpu.ini\nb=ete.ini\n[trace]\nmetadata=trace.ini\n",
    "cpu.ini": "[device]\nname=cpu\ntype=Cortex-A510\n[dump]\nfile=my code.bin\naddress=0x8000\noffset=4\n",
    "ete.ini": "[device]\nname=ete\ntype=ETE\n[regs]\nTRCCONFIGR(id:0x4)=1\nTRCIDR0(0x78)=0x28000ea1\n"
    "TRCIDR2=0x40001088\nTRCDEVARCH=0x47705a13\n",
    "trace.ini": "[trace_buffers]\nbuffers=one\n[one]\nname=etb\nfile=trace.bin\nformat=source_data\n"
    "[source_buffers]\nete=etb\n[core_trace_sources]\ncpu=ete\n",
}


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
