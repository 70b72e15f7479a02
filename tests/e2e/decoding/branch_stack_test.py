"""Samples with branch stacks become ranges and branches."""

import struct
from pathlib import Path

import pytest

import perfdata
from scenario import (
    BRANCH_STACK,
    CALLCHAIN,
    CPU,
    IDENTIFIER,
    IP,
    TID,
    TIME,
    Scenario,
    assemble,
    attribute,
)
from tools import etmprof, fails, stats

APP, LIBRARY = 0x400000, 0x500000
ANY_BRANCH, CALLS_ONLY, HARDWARE_INDEX = 1 << 3, 1 << 4, 1 << 17


def sampled(*stacks, kinds=ANY_BRANCH | HARDWARE_INDEX, machine=b"aarch64"):
    """Each stack is given oldest first."""
    scenario = Scenario()
    fields = IDENTIFIER | IP | TID | TIME | CPU | CALLCHAIN | BRANCH_STACK
    scenario.data = perfdata.PerfData([(attribute(0, fields, kinds), struct.pack("<Q", 1))], [])
    scenario.data.features = {4: bytes(4), 6: struct.pack("<I8s", 8, machine), 7: bytes(8)}
    scenario.map(1, APP, "/app")
    scenario.map(1, LIBRARY, "/library")
    for stack in stacks:
        body = struct.pack("<QQIIQQ3QQ", 1, APP, 1, 1, 1000, 0, 2, APP, APP, len(stack))
        body += bytes(8 if kinds & HARDWARE_INDEX else 0)
        body += b"".join(struct.pack("<3Q", *branch, 0) for branch in reversed(stack))
        scenario.data.records.append(perfdata.Record(perfdata.SAMPLE, body, 2))
    return scenario


def counts(path):
    lines = etmprof("dump", path).stdout.splitlines()
    return [
        line.strip()
        for line in lines
        if line.startswith(("binary", "  range", "  branch", "  lost"))
    ]


@pytest.mark.parametrize("through_pipe", [False, True])
def test_runs_between_branches_and_across_binaries(through_pipe):
    stack = [(APP + 0x10, APP), (APP + 8, LIBRARY), (LIBRARY + 4, APP + 0xC)]
    scenario = sampled(stack, stack)
    Path("pipe").write_bytes(scenario.data.as_pipe())
    path = "pipe" if through_pipe else scenario.write()
    assert counts(path) == [
        "binary /app",
        "range 1000-1008: 2",
        "branch 1008->outside: 2",
        "branch 1010->1000: 2",
        "branch outside->100c: 2",
        "binary /library",
        "range 1000-1004: 2",
        "branch 1004->outside: 2",
        "branch outside->1000: 2",
    ]
    assert stats(path)["instructions"] == 10
    assert "On the old side: These counts are estimates" in etmprof("diff", path, path).stdout


def test_nothing_is_invented_across_a_gap_or_backwards():
    stack = [(0, APP), (APP + 4, 0), (0, APP + 0x20), (APP + 0x10, APP)]
    assert counts(sampled(stack).write()) == [
        "binary /app",
        "lost broken_run: 1",
        "range 1000-1004: 1",
        "branch 1004->unknown: 1",
        "branch 1010->1000: 1",
    ]


def test_stacks_that_leave_out_branches_are_refused():
    assert "-j any" in fails("decode", sampled([(APP, APP)], kinds=CALLS_ONLY).write())
    assert "empty branch stacks" in fails("decode", sampled([]).write())


def test_x86_gets_address_level_formats_only():
    assemble("app", "nop; jmp .-1", "-g", target="x86_64-linux-gnu")
    recording = sampled([(APP + 1, APP)] * 3, machine=b"x86_64").write()
    arguments = ["profile", recording, "--symdir", "symdir"]
    assert "1000-1001:2\n" in etmprof(*arguments, "--format", "autofdo", "-o", "-").stdout
    assert "--format autofdo" in fails(*arguments)
