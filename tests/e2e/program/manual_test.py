"""Runs the commands of the README and the guides, page by page, as a reader would.

A page's `sh` blocks run in order in one shell, in a folder with a small project. A `cmake` block
whose first line is `# NAME` is saved there as NAME. The machine passes for an Arm one: it has cross
compilers, and recorders that replay simulated trace of the command that they are given.

To add a page, add a row to GUIDES.
"""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from devices import etr_board, path_with_programs, program, stand_in, stand_in_adb
from markdown_links import blocks_of
from spark_cluster import JOB, Spark
from tools import ETMPROF, ROOT, TRACEGEN, run


@dataclass
class Guide:
    leaves: str = ""  # The files that the page promises.
    given: str = ""  # Shell commands that make what the page takes for granted.
    between: str = ""  # Shell commands that run after each block.
    # For pages whose inputs cannot be made here: etmprof may fail, but not for wrong usage.
    only_usage: bool = False


BUILT = "compile app.cc -o build/app"
SERVER = "compile -DStep=handle_request app.cc -o build/server"
GUIDES = {
    "README.md": Guide("app.blist app.afdo app-fast"),
    "docs/cmake.md": Guide("round1.afdo round2.afdo build2/app build3/app build3/libwork.so"),
    "docs/compilers.md": Guide("app.afdo app.gcov default.pgo app"),
    "docs/coverage.md": Guide("tests.blist app.info coverage/index.html", given=BUILT),
    "docs/fleets.md": Guide(
        "device1-monday.blist all.blist today.json app.afdo app",
        given="""
        mkdir -p builds/1 uploads
        compile app.cc -o builds/1/app; cp builds/1/app running
        etmprof record --qemu -o uploads/one -- builds/1/app
        """,
        between="etmprof record --qemu -o uploads/$((++day)) -- builds/1/app $(seq $day)",
    ),
    "docs/install.md": Guide(),
    "docs/kernel.md": Guide(only_usage=True),
    "docs/layout.md": Guide("app.bolt app.clusters app.clusters.order app.order app.startup app"),
    "docs/libraries.md": Guide(
        "fast/app fast/libwork.so libwork.afdo libapp.afdo libapp.so",
        given="""
        mkdir symbols traced
        compile -fPIC -shared work.cc -o traced/libwork.so
        compile main.cc -Ltraced -lwork -Wl,-rpath,"$PWD/traced" -o other
        etmprof record --qemu -o other.blist -- ./other
        compile -fPIC -shared work.cc -o symbols/libapp.so
        compile main.cc -Lsymbols -lapp -Wl,-rpath,"$PWD/symbols" -o running
        """,
    ),
    "docs/loop.md": Guide("1.blist 2.blist app.afdo builds/2/app"),
    "docs/qemu.md": Guide("app.blist app.afdo app-fast"),
    "docs/recordings.md": Guide(
        "app.blist process.blist system.blist app.afdo",
        given=f"{BUILT}; cp build/app app; cp build/app running",
    ),
    "docs/report.md": Guide(
        "report.html",
        given=f"""
        {BUILT}; mkdir uploads
        etmprof record --qemu -o run.blist -- build/app
        etmprof record --qemu -o old.blist -- build/app old
        cp run.blist old.blist uploads
        """,
    ),
    "docs/slow-calls.md": Guide("perf.data slow.html slow.json all.json", given=SERVER),
    "docs/spe.md": Guide("app.blist app.afdo", given=BUILT),
    "docs/spark.md": Guide(
        "merged/tuesday/stats.json app.afdo all.blist",
        given=f"""
        mkdir -p srv/builds/latest uploads/monday uploads/tuesday; cp '{JOB}' .
        compile app.cc -o srv/builds/latest/app
        etmprof record --qemu -o all.blist -- srv/builds/latest/app
        etmprof record --qemu -o uploads/monday/one -- srv/builds/latest/app 1
        etmprof record --qemu -o uploads/tuesday/one -- srv/builds/latest/app 1 2
        """,
    ),
    "docs/stacks.md": Guide("report.html app.folded app.pb.gz app.afdo app", given=BUILT),
}
# Their commands build etmprof or measure it.
FOR_DEVELOPERS = {"docs/branch-list-format.md", "docs/performance.md", "docs/testing.md"}

WORK = """
volatile int sink;
[[gnu::noinline]] static void Rare(int i) { sink = -i; }
[[gnu::noinline]] void Step(int i) {
  if (i % 50 == 0) Rare(i);
  else sink = i;
}
"""
MAIN = """
void Step(int i);
int main(int argc, char**) {
  for (int i = 0; i < 3000 + argc; ++i) Step(i);
}
"""

# What `record` gets from hardware is a trace of its command, or else of the program ./running.
ETMPROF_ON_A_BOARD = """#!/bin/bash
words=("$@")
if [[ $1 == doctor || $1 == record && " $* " != *" --qemu "* ]]; then
  recorder=perf
  [[ " $* " != *" --adb "* ]] || recorder=simpleperf
  words=("$1" --root {here}/tree --recorder $recorder "${{@:2}}")
  if [[ $1 == record && -z $ONLY_USAGE ]]; then
    while (($#)) && [[ $1 != -- ]]; do shift; done
    (($#)) || set -- -- ./running
    [[ " ${{words[*]}} " != *" --source spe "* ]] || recorder=spe
    {here}/bin/simulate $recorder "${{@:2}}" || exit
  fi
fi
{etmprof} "${{words[@]}}"
status=$?
[[ -n $ONLY_USAGE && $status == 1 ]] || exit $status
"""
SIMULATE = """#!/usr/bin/python3
import pathlib, subprocess, sys
sys.path.insert(0, {support!r})
import spe
from perfdata import PerfData
recorder, here = sys.argv[1], pathlib.Path({here!r})
def tracegen(*words): subprocess.run([{tracegen!r}, *words], check=True)
tracegen("capture", "-o", here / "flow", "--", *sys.argv[2:])
tracegen("encode", "-o", here / "trace", "--symdir", here / "ran", here / "flow",
         "--dialect", "simpleperf" if recorder == "simpleperf" else "perf")
file = here / "trace.data"
data = PerfData.read(file).as_pipe() if recorder == "perf" else file.read_bytes()
if recorder == "spe":
    truth = spe.Run(here / "trace.truth", here / "ran")
    data = truth.recording(truth.sample(3000)).as_pipe()
(here / "replayed").write_bytes(data)
"""
STAND_INS = {
    "clang++": 'exec clang++-22 --target=aarch64-linux-gnu "$@"',
    "g++": 'exec aarch64-linux-gnu-g++ "$@"',
    "compile": 'exec clang++ -O2 $(etmprof flags --compiler "clang++ -O2") "$@"',
    "ssh": 'while [ "$1" != -- ]; do shift; done; shift 2; exec sh -c "$*"',
    # go_test has the real one, which takes a minute to build its library.
    "go": "compile app.cc -o app",
    "pidof": "echo 1234",
    **dict.fromkeys(["dev", "make", "sudo", "sysctl"], ":"),
}


def set_up_machine(monkeypatch: pytest.MonkeyPatch) -> None:
    here = str(Path.cwd())
    etr_board().put("sys/bus/event_source/devices/arm_spe_0/type", "9")
    Path("replayed").touch()
    stand_in("perf")
    stand_in("simpleperf")
    stand_in_adb()
    program("etmprof", ETMPROF_ON_A_BOARD.format(here=here, etmprof=shlex.quote(str(ETMPROF))))
    support = str(ROOT / "tests/support")
    program("simulate", SIMULATE.format(here=here, support=support, tracegen=str(TRACEGEN)))
    for name, script in STAND_INS.items():
        program(name, f"#!/bin/sh\n{script}\n")
    monkeypatch.setenv("PATH", path_with_programs())
    monkeypatch.setenv("TMPDIR", here)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


def set_up_project(page: str, monkeypatch: pytest.MonkeyPatch) -> None:
    Path("project/build").mkdir(parents=True)
    files = {"work.cc": WORK, "main.cc": MAIN, "app.cc": WORK + MAIN, "input.txt": ""}
    for block in blocks_of(ROOT / page, "cmake"):
        if name := re.match(r"# (\S+)\n", block):
            files[name[1]] = block
    if "CMakeLists.txt" in files:
        run("/usr/bin/python3", ROOT / "packaging/package.py", ETMPROF, "--prefix", "prefix")
        monkeypatch.setenv("PATH", f"{Path.cwd()}/prefix/bin:{os.environ['PATH']}")
    monkeypatch.chdir("project")
    for file, text in files.items():
        Path(file).write_text(text)
    Path("dev").symlink_to("../bin/dev")


@pytest.mark.parametrize("page", GUIDES)
def test_the_commands_work(page, monkeypatch):
    guide = GUIDES[page]
    set_up_machine(monkeypatch)
    set_up_project(page, monkeypatch)
    monkeypatch.setenv("ONLY_USAGE", "1" * guide.only_usage)
    commands = "".join(f"{block}{guide.between}\n" for block in blocks_of(ROOT / page, "sh"))
    assert commands
    if "spark-submit" in commands:
        commands = f"PATH=$PATH:{Spark(monkeypatch).bin}\n" + commands.replace("/srv/", "$PWD/srv/")
    run("bash", "-ec", guide.given)
    run("bash", "-exc", commands, input="")
    assert [file for file in guide.leaves.split() if not Path(file).stat().st_size] == []


def test_no_page_with_commands_is_forgotten():
    pages = ["README.md", *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
    assert {page for page in pages if blocks_of(ROOT / page, "sh")} - FOR_DEVELOPERS == set(GUIDES)
