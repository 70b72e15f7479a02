"""Snapshot folders, as people save and edit them."""

import pytest

from snapshots import FILES, TRACE, write_snapshot
from tools import etmprof, fails, stats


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


def with_second_source(buffer="etb2", **changes):
    """Another core with the same code, and a buffer for it. `changes` are to the files' text."""
    folder = write_snapshot()
    files = dict(FILES)
    files["snapshot.ini"] = files["snapshot.ini"].replace(
        "[trace]", "c=cpu2.ini\nd=ete2.ini\n[trace]"
    )
    files["cpu2.ini"] = files["cpu.ini"].replace("name=cpu", "name=cpu2")
    files["ete2.ini"] = files["ete.ini"].replace("name=ete", "name=ete2")
    files["trace.ini"] = (
        files["trace.ini"]
        .replace("buffers=one", "buffers=two,one\n[two]\nname=etb2\nfile=2.bin\nformat=source_data")
        .replace("ete=etb", f"ete=etb\nete2={buffer}")
        .replace("cpu=ete", "cpu=ete\ncpu2=ete2")
    )
    for name, text in files.items():
        (folder / name).write_text(text.replace(*changes.get(name.removesuffix(".ini"), ("", ""))))
    (folder / "2.bin").write_bytes(TRACE)
    return folder


def test_two_sources():
    assert stats(with_second_source(), "--strict")["instructions"] == 20


@pytest.mark.parametrize(
    "changes, cause, loss",
    [
        ({"trace": ("2.bin", "absent.bin")}, "absent.bin cannot be read", "cut_recording"),
        ({"trace": ("2.bin\nformat=", "2.bin\nformat=x")}, "has the format", "unknown_source"),
        ({"trace": ("two,one", "three,one")}, "[three]", "cut_recording"),
        ({"snapshot": ("d=ete2.ini", "")}, "a device 'ete2'", "unknown_source"),
        ({"snapshot": ("ete2.ini", "absent.ini")}, "absent.ini", "unknown_source"),
        ({"ete2": ("TRCIDR2", "other")}, "trcidr2", "unknown_source"),
        ({"snapshot": ("c=cpu2.ini", "")}, "a device 'cpu2'", "unmapped"),
        ({"cpu2": ("my code", "absent")}, "absent.bin cannot be read", "unmapped"),
    ],
)
def test_a_bad_part_costs_only_itself(changes, cause, loss):
    folder = with_second_source(**changes)
    messages = etmprof("decode", folder, "-o", "list").stderr
    assert [line for line in messages.splitlines() if line.startswith("warning") and cause in line]
    result = stats(folder)
    assert result["instructions"] == 10 and list(result["lost"]) == [loss]
    assert fails("decode", folder, "--strict").startswith("error: a snapshot: ")


def test_a_second_source_does_not_take_the_firsts_trace():
    folder = with_second_source("etb", cpu2=("0x8000", "0x9000"))
    assert "'ete' and 'ete2' both write" in etmprof("decode", folder, "-o", "list").stderr
    assert stats(folder)["instructions"] == 10


def test_a_source_without_memory_yields_to_one_that_has_it():
    assert stats(with_second_source("etb", snapshot=("a=cpu.ini", "")))["instructions"] == 10


def test_a_buffer_that_no_source_names():
    assert "buffer 'etb2'" in etmprof("decode", with_second_source("etb3"), "-olist").stderr
