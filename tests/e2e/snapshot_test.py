"""Snapshot folders, as people save and edit them."""

import pytest

from snapshots import write_snapshot
from tools import fails, stats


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
    assert stats(write_snapshot(save))["instructions"] == 10


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("0x8000", "00008000", "cpu.ini: in [dump], 'address' is '00008000'"),
        ("address=0x8000", "address=0x8000\naddress=0x9000", "two values"),
        ("metadata=trace.ini", "metadata=", "has no 'metadata'"),
        ("trace.bin", "absent.bin", "absent.bin cannot be read"),
        ("file=trace.bin", "file=trace.bin,./trace.bin", "named twice"),
        ("source_data", "dstream_coresight", "dstream_coresight"),
        ("[regs]", "regs", "ete.ini: line 4"),
    ],
)
def test_what_is_unclear_is_named(old, new, cause):
    assert cause in fails("decode", write_snapshot(lambda text: text.replace(old, new)))
