"""The last line of `./dev test`."""

import json
import sys
from pathlib import Path

from tools import ROOT, run


def last_line(failed_steps, status):
    """One test passed, in events as Bazel writes them."""
    Path("test.xml").write_text("<testsuite><testcase name='a'/></testsuite>")
    output = {"name": "test.xml", "uri": Path("test.xml").resolve().as_uri()}
    event = {
        "id": {"testResult": {"label": "//:a"}},
        "testResult": {"status": "PASSED", "testActionOutput": [output]},
    }
    Path("tests.json").write_text(json.dumps(event))
    Path("failed-steps").write_text(failed_steps)
    result = run(sys.executable, ROOT / "tests/count_results.py", ".", status=status)
    return result.stdout.splitlines()[-1]


def test_a_build_error_or_a_linter_never_ends_in_0_failed():
    assert last_line("", 0) == "1 passed, 0 failed"
    assert last_line("tests\n", 1) == "1 passed, 1 failed"
    assert last_line("lint\ntests\n", 1) == "1 passed, 2 failed"
