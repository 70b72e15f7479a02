"""What people read in a terminal: help, colour, and the listings of `dump`."""

import os
import pty
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from counts import Counts, read_truth
from perfdata import AUX, PerfData
from tools import ETMPROF, FLOWS, encode, etmprof

COMMANDS = "doctor record decode merge profile flags report diff check dump inject".split()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_fits_a_screen_and_starts_with_an_example(command):
    lines = etmprof(*command.split(), "--help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[0].startswith(f"Example: etmprof {command}")
    example = lines[0].split()[2:]
    explained = etmprof(example[0], "--help-all").stdout
    assert all(
        re.search(f"[ ,]{word}[ ,]", explained) for word in example if re.match("--?[a-z]", word)
    )
    assert command or re.findall(r"^  ([a-z]+) ", "\n".join(lines), re.M) == COMMANDS


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "TERM")}
    subprocess.run([ETMPROF, *arguments], stdout=theirs, env=plain | environment, check=True)
    return os.read(ours, 1 << 16).decode()


def test_colour_follows_the_terminal_and_no_color(trace_loop):
    command = ["report", trace_loop()[0], "--symdir", "symdir", "--top", "2"]
    assert "\x1b[1m" in on_a_terminal(*command)
    assert "\x1b" not in on_a_terminal(*command, NO_COLOR="1") + etmprof(*command).stdout


@pytest.fixture
def recording():
    return encode("run", "--dialect", "perf", "--cpus", 2, *FLOWS[:2])


def test_the_listed_ranges_are_what_ran(recording):
    data, truth = recording
    found = Counts()
    for cpu in (0, 1):
        text = etmprof("dump", data, "--symdir", "symdir", "--ranges", "--cpu", cpu).stdout
        assert set(re.findall(r"^cpu (\d+)", text, re.M)) == {str(cpu)}
        ranges = Counter(re.findall(r"range (\w+)-(\w+) . /target/workload", text))
        for (first, last), count in ranges.items():
            found.add_range(int(first, 16), int(last, 16), count)
    assert found.instructions == read_truth(truth)["/target/workload"].instructions


def test_the_listed_records_are_those_of_the_file(recording):
    data = PerfData.read(recording[0])
    lines = etmprof("dump", recording[0], "--records").stdout.splitlines()
    assert len(lines) == len(data.records)
    sizes = [int(found[1]) for line in lines if (found := re.search(r" AUX .* size (\d+)", line))]
    assert sizes == [record.get(8) for record in data.of_type(AUX)]
    assert any(
        re.search(r"MMAP2 pid \d+ \w+-\w+ offset \w+ /target/workload", line) for line in lines
    )
    one = etmprof("dump", recording[0], "--records", "--cpu", 1).stdout.splitlines()
    assert one == [line for line in lines if line.startswith("cpu 1 ")] != []
    assert (
        "nothing to list" in etmprof("dump", recording[0], "--packets", "--cpu=9", status=1).stderr
    )


@pytest.mark.parametrize("what", [["--packets"], []])
def test_dump_stops_quietly_when_its_pipe_closes(recording, what):
    command = [ETMPROF, "dump", recording[0], *what]
    with open("errors", "w") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
            assert (b"I_ASYNC" if what else b"recordings: 1") in process.stdout.read(4096)
    assert process.returncode == 0 and "error" not in Path("errors").read_text()
