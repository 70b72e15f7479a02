"""The recordings of a separate generator, judged by its own checker. Takes minutes."""

import pytest

from tools import SHARED, etmprof, run

TRACEGEN = SHARED / "tracegen"
MAIN = [f"{size}-{dialect}" for size in ("small", "large") for dialect in ("simpleperf", "perf")]
OTHERS = ["trbe-simpleperf", "trbe-perf", "retstack-simpleperf", "lossy-simpleperf", "thread-perf"]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    if not TRACEGEN.exists():
        pytest.skip(f"{TRACEGEN} is absent")
    folder = tmp_path_factory.mktemp("recordings")
    run("bash", TRACEGEN / "make-recording", folder)
    return folder


@pytest.mark.parametrize("engine, threads", [("fast", 1), ("fast", 7), ("opencsd", 2)])
@pytest.mark.parametrize("name", MAIN + OTHERS)
def test_exact(recordings, name, engine, threads):
    symdir = ["--symdir", recordings / "symdir"]
    for early in [symdir] if "retstack" in name else [symdir, []]:
        how = ["--engine", engine, "-j", threads, *early]
        etmprof("decode", recordings / f"{name}.data", *how, "-o", "list")
        etmprof("profile", "list", *symdir, "--format", "autofdo", "-o", "text")
        run("python3", TRACEGEN / "check", recordings / f"{name}.truth", "exact", "text")
