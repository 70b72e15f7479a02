"""`diff` in the terminal, against what QEMU ran."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from switch import SWITCH, run_of
from tools import CLANG, build, capture, encode, etmprof, run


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


def test_a_page_replaces_nothing_that_was_read():
    run_of("old", 9, "-O1"), run_of("new", 2, "-O1")
    for kept in map(Path, ["old.data", "new.data", "app.cc"]):
        before = kept.read_bytes()
        assert "would be lost" in diff("old", "new", "--html", kept, status=1).stderr
        assert kept.read_bytes() == before


def test_work_that_moves_between_the_branches_of_a_line_turns_none_of_them():
    source = """
    #include <stdlib.h>
    volatile int sink, yes = 1, no = 0;
    [[gnu::noinline]] void Left() { sink = 1; }
    [[gnu::noinline]] void Right() { sink = 2; }
    [[gnu::always_inline]] inline void Pick(int left) {
      if (left)
        Left();
      else
        Right();
      sink = 0;
    }
    [[gnu::noinline]] void AlwaysLeft() { Pick(yes); }
    [[gnu::noinline]] void AlwaysRight() { Pick(no); }
    int main(int, char** argv) {
      for (int i = 0, lefts = atoi(argv[1]); i < 1000; ++i) {
        if (i % 10 < lefts)
          AlwaysLeft();
        else
          AlwaysRight();
      }
    }"""
    run_of("old", 9, "-O1", source=source), run_of("new", 2, "-O1", source="\n" + source)
    found = json.loads(diff("old", "new", "--json").stdout)
    assert [branch["function"] for branch in found["turned_branches"]] == ["main"]


def test_shares_add_up_where_symbols_overlap():
    source = """
    extern "C" void Outer(int);
    asm(".type Outer,%function; .type Inner,%function; Outer: nop;"
        "Inner: subs w0, w0, 1; b.ne Inner; .size Inner,8; ret; .size Outer,16");
    int main() { Outer(500); }"""
    total = run_of("old", 0, "-O1", source=source).total()
    functions = json.loads(diff("old", "old", "--json").stdout)["functions"]
    counts = {f["name"]: round(f["old"] * total) for f in functions}
    assert (counts["Outer"], counts["Inner"], sum(counts.values())) == (2, 1000, total)


def test_what_one_side_cannot_see_is_no_change():
    run_of("old", 9, "-O1")
    etmprof("decode", "old.data", "--symdir=symdir", "-o", "whole")
    Path("symdir/target/libc.so.6").unlink()
    sides = ["whole", "old.data", "--symdir=symdir", "--hermetic"]
    text = etmprof("diff", *sides).stdout
    assert "Overlap: 100.00%" in text and "most" not in text
    assert "The new side's libc.so.6 was not found, so it is left out of both" in text

    build("app", "\n" + SWITCH, *CLANG, "-g", "-nostdlib++", "-O1")
    run("llvm-strip-22", "app")
    encode("new", capture("app", 9))
    text = diff("old", "new").stdout
    assert "The new side's app is stripped" in text and "most" not in text


def test_one_build_is_not_said_to_differ():
    run_of("one", 9, "-O1"), run_of("other", 9, "-O2")
    Path("both").mkdir()
    shutil.move("one.data", "both"), shutil.move("other.data", "both")
    text = etmprof("diff", "both", "both", "--symdir=.", "--binary=/app$").stdout
    assert "Overlap: 100.00%, by function" in text and "builds differ" not in text


def test_each_side_has_its_losses_and_trimming():
    total = run_of("old", 9, "-O1").total()
    chosen = ["--symdir=.", "--binary=/app$"]
    etmprof("decode", "old.data", *chosen, "-o", "whole")
    etmprof("merge", "whole", "--trim", 0.5, "-o", "trimmed")
    encode("lossy", "--overflow", 2000, "app.flow")
    text = etmprof("diff", "trimmed", "lossy.data", *chosen).stdout
    old, new = text.split("Trust in the old side")[1].split("Trust in the new side")
    count, share = re.search(r"trimmed, ([\d,]+) instructions \((\d+)% of all", old).groups()
    assert int(share) == round(100 * int(count.replace(",", "")) / total)
    assert "overflow" in new and "overflow" not in old and "trimmed" not in new
    found = json.loads(etmprof("diff", "trimmed", "lossy.data", *chosen, "--json").stdout)
    assert "trimmed" in [loss["cause"] for loss in found["old"]["losses"]]
