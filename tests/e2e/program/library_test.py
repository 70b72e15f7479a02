"""The public header, through the example that uses it."""

from pathlib import Path

from counts import read_truth
from tools import ROOT, autofdo, etmprof, run

COLLECT = ROOT / "examples/library/collect"


def test_the_example_gives_what_the_commands_give(trace_loop):
    recording, truth = trace_loop("-g", "-fdebug-info-for-profiling")
    for _ in range(2):
        result = run(COLLECT, "symdir", "all.blist", "loop.afdo", recording)
    expected = read_truth(truth)
    assert autofdo("all.blist") == expected
    total = expected["/target/loop"].instructions.total()
    assert f"/target/loop: {total} instructions" in result.stdout
    assert all(line.startswith("warning: ") for line in result.stderr.splitlines())
    etmprof("profile", "all.blist", "--symdir", "symdir", "-o", "command.afdo")
    assert Path("loop.afdo").read_bytes() == Path("command.afdo").read_bytes()


def test_a_failure_is_an_exception_and_changes_nothing(trace_loop):
    recording, _ = trace_loop()
    Path("all.blist").write_text("damaged")
    result = run(COLLECT, "symdir", "all.blist", "loop.afdo", recording, status=1)
    assert "error: all.blist" in result.stderr and Path("all.blist").read_text() == "damaged"
