"""Runs each fuzz target from seeds that our generator makes, and on what it has found before.
FUZZ_SECONDS makes it a long run."""

import os
import re
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

import spe
from perfdata import AUXTRACE, PerfData
from simpleperf_lists import PATH_LISTS
from snapshots import CODE, FILES, TRACE
from tools import CLANG, ROOT, build, capture, encode, etmprof, run
from uploads import report

PROGRAM = """
volatile int sink;
[[gnu::noinline]] void Step(int i) { if (i % 3) sink = i; }
void (*volatile step)(int) = Step;
extern "C" void _start() {
  for (int i = 0; i < 60; ++i) step(i);
  asm("mov x0, 0; mov x8, 93; svc 0");
}
"""
MACHINES = [
    "--dialect perf --timestamps 20 --interrupt 50",
    "--dialect simpleperf --ete --raw --cycles --overflow 100",
    "--dialect per-thread --cpus 1 --return-stack 4 --chunk-bytes 256",
]


def recordings(*extra):
    return [
        encode(f"r{n}", *flags.split(), *extra, "app.flow")[0] for n, flags in enumerate(MACHINES)
    ]


def bare(*flags):
    for choice, unit in enumerate([[], ["--ete"], ["--return-stack", 4]]):
        recording, _ = encode("bare", "--cpus", 1, "--interrupt", 80, *unit, *flags, "app.flow")
        trace = PerfData.read(recording).of_type(AUXTRACE)[0].trace
        yield from (bytes([choice | features]) + trace for features in (0, 8, 24))


def perf():
    files = recordings()
    yield from (file.read_bytes() for file in files)
    yield PerfData.read(files[0]).as_pipe()
    for change in (
        PerfData.compress_kernel_records,
        PerfData.compress_trace,
        PerfData.move_mappings_as_simpleperf_does,
    ):
        data = PerfData.read(files[1])
        change(data)
        yield data.write(Path("changed")).read_bytes()


def blist():
    for symdir in ([], ["--symdir", "symdir"]):
        etmprof("decode", recordings()[0], *symdir, "-o", "list")
        data = Path("list").read_bytes()
        end = 16 + struct.unpack_from("<I", data, 12)[0]
        index, body = (
            subprocess.check_output(["zstd", "-d"], input=part)
            for part in (data[16:end], data[end:-4])
        )
        yield struct.pack("<H", len(index)) + index + body


def simpleperf():
    etmprof(
        "inject", "-i", recordings()[1], "--symdir=symdir", "--output=branch-list", "-o", "list"
    )
    return [Path("list").read_bytes(), *(make() for make in PATH_LISTS.values())]


def snapshot():
    texts = [text.replace("my code", "code").encode() for text in FILES.values()]
    yield b"\f".join([*texts, CODE, TRACE])


def archive():
    etmprof("decode", recordings()[0], "-o", "list")
    yield report("report.zip", "list").read_bytes()
    for mode in ("w", "w:gz"):
        with tarfile.open("all", mode) as members:
            members.add("report.zip")
        yield Path("all").read_bytes()


def samples():
    truth = spe.Run(recordings()[0].with_suffix(".truth"), Path("symdir"))
    data = truth.recording(truth.sample(12))
    yield data.as_pipe()
    data.records[1] = spe.header(version=1)
    yield data.write(Path("samples")).read_bytes()


SEEDS = {
    "perf": perf,
    "frames": bare,
    "packets": lambda: bare("--raw"),
    "engines": lambda: bare("--raw"),
    "snapshot": snapshot,
    "blist": blist,
    "simpleperf": simpleperf,
    "archive": archive,
    "spe": samples,
}


@pytest.mark.parametrize("target", SEEDS)
def test_no_input_breaks(target, monkeypatch):
    build("app", PROGRAM, *CLANG, "-O1", "-static", "-nostdlib")
    capture("app")
    Path("corpus").mkdir()
    for number, seed in enumerate(SEEDS[target]()):
        Path(f"corpus/seed{number}").write_bytes(seed)
    for found in ROOT.glob(f"tests/fuzz/found/{target}-*"):
        Path("corpus", found.name).write_bytes(found.read_bytes())

    monkeypatch.setenv("FUZZ_TARGET", target)
    monkeypatch.setenv("FUZZ_PROGRAM", "app")
    seconds = os.environ.get("FUZZ_SECONDS")
    length = f"-max_total_time={seconds}" if seconds else "-runs=3000"
    findings = os.environ.get("TEST_UNDECLARED_OUTPUTS_DIR", ".")
    limits = [
        "-timeout=5",
        "-rss_limit_mb=2048",
        "-seed=1",
        f"-artifact_prefix={findings}/{target}-",
    ]
    log = run(ROOT / "tests/fuzz/fuzzer", length, *limits, "corpus").stderr
    assert re.search(r"Done \d{4,} runs", log)
