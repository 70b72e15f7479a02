import re

from tools import ROOT, run


def test_the_demo_cuts_taken_branches(tmp_path):
    output = run(ROOT / "examples/demo.sh", ROOT, tmp_path / "with space").stdout
    before, after = map(int, re.findall(r"Taken branches \w+: +(\d+)", output))
    assert 0 < after < 0.6 * before
