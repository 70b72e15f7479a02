"""`report` and `diff`, against what QEMU ran, and the page in a browser."""

import html
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from consumers import PROFILING, PROGRAM, trace
from counts import read_truth
from tools import CLANG, build, capture, encode, etmprof, run

APP = ["app.data", "--symdir", "symdir"]


def report(*flags):
    return json.loads(etmprof("report", *APP, "--json", *flags).stdout)


def test_functions_coverage_and_indirect_calls_are_what_ran():
    _, truth = trace(*CLANG, *PROFILING, "-Wl,-z,separate-code")  # Offsets are addresses.
    found, ran = report(), read_truth(truth)
    assert {b["path"]: b["instructions"] for b in found["binaries"]} == {
        path: counts.instructions.total() for path, counts in ran.items()
    }
    assert sum(f["instructions"] for f in found["functions"]) == found["instructions"]

    executed, functions = ran["/target/app"].instructions, {
        f["symbol"]: f for f in found["functions"]
    }
    for line in run("llvm-nm-22", "-S", "app").stdout.splitlines():
        if symbol := re.fullmatch(r"(\w+) (\w+) [TW] (_Z\w+|main)", line):
            start, size = int(symbol[1], 16), int(symbol[2], 16)
            own = [n for at, n in executed.items() if start <= at < start + size]
            row = functions.get(symbol[3], {"instructions": 0, "covered_bytes": 0})
            assert (row["instructions"], row["covered_bytes"]) == (sum(own), 4 * len(own))
    assert functions["_Z4Rarev"]["calls"] == 10 and functions["_Z4Rarev"]["name"] == "Rare()"

    (call,) = [call for call in found["indirect_calls"] if "Measure" in call["caller"]]
    assert [tuple(target.values()) for target in call["targets"]] == [
        ("Square::Area(int)", 900),
        ("Circle::Area(int)", 100),
    ]
    counts = sorted((n for c in ran.values() for n in c.instructions.values()), reverse=True)
    curve = {point["share"]: point["bytes"] for point in found["working_set"]}
    assert curve[1] == 4 * len(counts)
    assert sum(counts[: curve[0.9] // 4]) == pytest.approx(0.9 * sum(counts), rel=0.01)

    text = etmprof("report", *APP, "--binary", "/app$").stdout
    assert re.search(r"90\.0%  Square::Area\(int\)", text) and "No trace was lost" in text


@pytest.mark.parametrize("split", [[], ["-gsplit-dwarf"]])
def test_annotations(split):
    trace(*CLANG, *PROFILING, *split)
    (annotation,) = report("--annotate", "Check")["annotations"]
    listing = run("llvm-objdump-22", "--disassemble-symbols=_Z5Checki", "--no-show-raw-insn", "app")
    expected = [
        (int(a, 16), op) for a, op in re.findall(r"^ +(\w+):\s+(\S+)", listing.stdout, re.M)
    ]
    assert [(r["address"], r["text"].split()[0]) for r in annotation["disassembly"]] == expected
    lines = {row["text"].strip(): row for row in annotation["source"]}
    assert (lines["Rare();"]["count"], lines["Never();"]["count"]) == (10, 0)
    assert lines["if (i % 100 != 0) {"]["taken"] in (0.01, 0.99)
    assert re.search(r" 10 .* bl .*<Rare\(\)>", etmprof("report", *APP, "--annotate=Check").stdout)

    Path("moved").mkdir()
    shutil.move("app.cc", "moved")
    source = ["report", *APP, "--annotate=Check", "--source"]
    assert "--source-dir" in etmprof(*source, status=1).stderr
    assert re.search(r" 10 +\d+ +Rare\(\);", etmprof(*source, "--source-dir=moved").stdout)
    assert "no function" in etmprof("report", *APP, "--annotate=Never", status=1).stderr


def test_what_was_lost_is_said():
    trace(*CLANG, "-O2")
    encode("app", "--overflow", 2000, "app.flow")
    Path("symdir/target/libc.so.6").unlink()
    assert {"overflow", "missing_binary"} <= {loss["cause"] for loss in report()["losses"]}
    text = etmprof("report", *APP).stdout
    assert "libc.so.6 was not found" in text and "warning: overflow" in text
    assert "libc.so.6" in etmprof("report", *APP, "--strict", status=1).stderr


def in_chromium(page, script):
    """Runs the script after the page's own, and gives what it returns."""
    probe = f"document.body.dataset.result = JSON.stringify((() => {{ {script} }})())"
    Path("probed.html").write_text(Path(page).read_text() + f"<script>{probe}</script>")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --user-data-dir=browser --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    # Chromium's sockets need a short path.
    dom = run("chromium", *flags.split(), "probed.html", env=os.environ | {"TMPDIR": "/tmp"}).stdout
    return json.loads(html.unescape(re.search(r'data-result="([^"]*)"', dom)[1]))


HELPERS = """
const texts = (selector) => [...document.querySelectorAll(selector)].map((n) => n.textContent);
const search = (text) => Object.assign($('search'), {value: text}).oninput();
const sortBy = (column) => document.querySelectorAll('#functions th')[column].click();
const names = () => texts('#functions td.name');
"""


def test_the_page_works_and_keeps_names_as_text():
    odd = "</script><img src=x onerror=alert(1)>&amp;'\"@DATA@"
    trace(*CLANG, *PROFILING, source=PROGRAM.replace("sink = 8;", f"sink = 8;  // {odd}"))
    run("llvm-objcopy-22", f"--redefine-sym=_Z5Checki={odd}", "symdir/target/app")
    etmprof("report", *APP, "--binary", "/app$", "--html", "page.html")
    assert not re.search(r"https?:|\b(src|href)=[\"']", Path("page.html").read_text())
    found = in_chromium(
        "page.html",
        HELPERS
        + """const seen = {hottest: names()[0], tiles: texts('#map div')};
        seen.code = texts('#annotation td');
        seen.injected = document.querySelectorAll('img').length;
        seen.curve = $('curve').querySelectorAll('polyline').length;
        seen.losses = $('losses').textContent;
        search('area'); seen.found = names();
        sortBy(0); seen.sorted = names();
        return seen;""",
    )
    assert found["hottest"] == odd and found["injected"] == 0 and "app" in found["tiles"]
    assert f"  sink = 8;  // {odd}" in found["code"]
    assert found["curve"] == 1 and "No trace was lost" in found["losses"]
    assert found["found"] == ["Square::Area(int)", "Circle::Area(int)"] == found["sorted"][::-1]


def test_the_page_stays_small_with_100_000_functions():
    body = ".type f{0},%function\nf{0}: nop\n.size f{0},4\n"
    code = ".globl main\nmain:\n" + "".join(map(body.format, range(100_000))) + "mov w0, 0\nret\n"
    Path("app.s").write_text(code)
    run(*CLANG, "app.s", "-nostdlib++", "-o", "app")
    encode("app", capture("app"))
    etmprof("report", *APP, "--binary", "/app$", "--html", "page.html")
    script = """const seen = [$('matches').textContent, document.querySelectorAll('*').length];
        sortBy(0); search('f9999'); return [...seen, names()];"""
    matches, elements, names = in_chromium("page.html", HELPERS + script)
    assert matches.startswith("100,0") and elements < 5000
    assert names == ["f9999", *(f"f9999{digit}" for digit in range(10))]


SWITCH = """
#include <stdlib.h>
volatile int sink;
[[gnu::noinline]] void Left() { for (int i = 0; i < 9; ++i) sink = i; }
[[gnu::noinline]] void Right() { for (int i = 0; i < 9; ++i) sink = -i; }
[[gnu::noinline]] void Choose(int i, int lefts) {
  if (i % 10 < lefts)
    Left();
  else
    Right();
  sink = 0;
}
int main(int, char** argv) {
  for (int i = 0, lefts = atoi(argv[1]); i < 1000; ++i) Choose(i, lefts);
}
"""


def run_of(name, lefts, *flags, source=SWITCH):
    build("app", source, *CLANG, "-g", "-nostdlib++", *flags)
    shutil.copy("app", f"{name}.elf")
    return read_truth(encode(name, capture("app", lefts))[1])["/target/app"].instructions


def diff(old, new, *flags, **options):
    files = [f"{old}.data", f"{new}.data", "--symdir", ".", "--binary", "/app$"]
    return etmprof("diff", *files, *flags, **options)


def test_diff_within_a_build():
    old, new = run_of("old", 9, "-O1"), run_of("new", 2, "-O1")
    found = json.loads(diff("old", "new", "--json").stdout)
    shares = [Counter({at: n / c.total() for at, n in c.items()}) for c in (old, new)]
    assert found["overlap"] == pytest.approx((shares[0] & shares[1]).total(), abs=1e-6)
    assert [found["functions"][end]["name"] for end in (0, -1)] == ["Right()", "Left()"]
    (turned,) = found["turned_branches"]
    assert (turned["function"], turned["old"], turned["new"]) == ("Choose(int, int)", 0.9, 0.2)

    assert "Overlap: 100.00%" in diff("old", "old", "--fail-under", 1).stdout
    assert "is under 0.9" in diff("old", "new", "--fail-under", 0.9, status=1).stderr


def test_diff_across_builds_is_not_fooled_by_an_inverted_branch():
    run_of("old", 9, "-O1")
    # The hint makes the compiler lay the two ways out in the other order.
    hinted = "\n\n" + SWITCH.replace("i % 10 < lefts", "__builtin_expect(i % 10 < lefts, 0)")
    run_of("same", 9, "-O1", source=hinted), run_of("new", 2, "-O1", source=hinted)
    same, new = (json.loads(diff("old", name, "--json").stdout) for name in ("same", "new"))
    assert same["by"] == "function" and same["overlap"] > 0.95 and new["overlap"] < 0.7
    assert same["compared_branches"] > 0 and same["turned_branches"] == []
    assert [(b["place"], b["old"], b["new"]) for b in new["turned_branches"]] == [
        ("line +1", 0.9, 0.2)
    ]
    assert "--symdir" in etmprof("diff", "old.data", "new.data", status=1).stderr


def test_the_gate_does_not_pass_what_it_cannot_compare():
    run_of("old", 9, "-O1"), run_of("new", 2, "-O2")
    for name in ("old", "new"):
        etmprof("decode", f"{name}.data", "--symdir", ".", "--binary", "/app$", "-o", name)
    assert "cannot judge" in etmprof("diff", "old", "new", "--fail-under", 0.5, status=1).stderr
    recordings = ["old.data", "old.data", "--symdir", "old.elf", "--fail-under", 0.5]
    assert "cannot judge" in etmprof("diff", *recordings, status=1).stderr
