"""`report` and `diff`, against what QEMU ran."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from call_shapes import LEAF_CALLS, trace_call_shapes
from consumers import PROFILING, trace
from counts import read_truth
from switch import SWITCH, run_of
from tools import CLANG, encode, etmprof, run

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


def test_callers_have_inclusive_counts_with_recursion_counted_once():
    true = trace_call_shapes()
    etmprof("decode", *APP, "--stacks", "-o", "stacks.blist")

    def neighbours(name, source="app.data"):
        result = etmprof("report", source, "--symdir=symdir", "--json", "--callers", name)
        (found,) = json.loads(result.stdout)["callers"]
        ends = (found[end] for end in ("callers", "callees"))
        return found["inclusive"], *(
            {f["name"]: (f["calls"], f["inclusive"]) for f in end} for end in ends
        )

    leaf = {name: (n, true["Leaf"] // 800 * n) for name, n in LEAF_CALLS.items()}
    assert neighbours("Leaf") == neighbours("Leaf", "stacks.blist") == (true["Leaf"], leaf, {})
    inclusive, callers, callees = neighbours("Deep")
    assert inclusive == true["Deep"] and callers["Seldom"] == (100, true["Deep"])
    assert callers["Deep"] == callees["Deep"] and callees["Leaf"] == leaf["Deep"]
    assert callers["Deep"][0] == 500 and callers["Deep"][1] < inclusive
    _, callers, callees = neighbours("Inlined")
    assert list(callers) == ["Often"] and callees == {"Leaf": leaf["Inlined"]}

    text = etmprof("report", *APP, "--callers", "main").stdout
    assert f"{true['main']:,} with its callees" in text
    assert re.search(
        rf"{100 * true['Often'] / true['main']:.1f}% +{true['Often']:,} +1  Often", text
    )


def flat_report(*flags, **options):
    etmprof("decode", *APP, "-o", "flat.blist")
    return etmprof("report", "flat.blist", "--symdir", "symdir", *flags, **options)


def flat_callers(name):
    (found,) = json.loads(flat_report("--json", "--callers", name).stdout)["callers"]
    return found


def test_callers_without_stacks_come_from_the_flat_counts():
    trace(*CLANG, *PROFILING)

    def neighbours(name):
        found = flat_callers(name)
        assert found["inclusive"] is None
        return [{f["name"]: f["calls"] for f in found[end]} for end in ("callers", "callees")]

    areas = {"Square::Area(int)": 900, "Circle::Area(int)": 100}
    assert neighbours("Measure") == [{"main": 1000}, areas]
    assert neighbours("Rare") == [{"Check(int)": 10}, {}]
    callers, callees = neighbours("main")
    assert callers == {"(another binary, or not recorded)": 1} and callees["Check(int)"] == 1000
    printf = flat_callers("printf@plt")
    (callee,) = printf["callees"]
    assert [caller["name"] for caller in printf["callers"]] == ["main"]
    assert report()["binaries"][callee["binary"]]["path"] == "/target/libc.so.6"

    text = flat_report("--callers", "Measure").stdout
    assert "decode --stacks" in text
    assert re.search(r"Callers\n.*\n +1,000  main  app\n\nCallees\n.*\n +900  Square::", text)
    assert "no function" in etmprof("report", *APP, "--callers=Never", status=1).stderr


def test_a_loop_to_the_first_instruction_is_no_call_and_a_tail_call_is():
    source = """
    extern "C" void Hop(int);
    asm(".type Spin,%function; Spin: subs w0, w0, 1; b.ne Spin; ret; .size Spin,12;"
        ".type Hop,%function; Hop: b Spin; .size Hop,4");
    int main() { Hop(50); Hop(50); }"""
    trace(*CLANG, "-O1", source=source)
    spin = flat_callers("Spin")
    assert (spin["calls"], spin["instructions"], spin["callees"]) == (2, 202, [])
    assert [(f["name"], f["calls"]) for f in spin["callers"]] == [("Hop", 2)]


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
