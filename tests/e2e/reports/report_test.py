"""`report`, against what QEMU ran."""

import json
import re
import shutil
from pathlib import Path

import pytest

from call_shapes import LEAF_CALLS, trace_call_shapes
from consumers import PROFILING, trace
from counts import read_truth
from scenario import assemble
from tools import CLANG, capture, encode, etmprof, run, stats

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


def test_what_was_cut_to_cold_has_no_whole_stack():
    # Function N has N + 1 callers, and a stack keeps 1,000.
    depth, push, pop = 1500, "str x30, [sp, -16]!", "ldr x30, [sp], 16"
    bodies = {"_start": "bl f0; mov x0, 0; mov x8, 93; svc 0", f"f{depth}": "ret"}
    bodies |= {f"f{n}": f"{push}; bl f{n + 1}; {pop}; ret" for n in range(depth)}
    text = (f".type {n},%function; {n}: {body}; .size {n},.-{n}" for n, body in bodies.items())
    assemble("app", "\n".join(text))
    encode("app", capture(shutil.move("symdir/app", "app")))
    found, cut = stats(*APP, "--stacks"), 4 * (depth - 1000) + 1
    assert found["instructions"] - found["instructions_with_whole_stacks"] == cut
    assert "66.6% of the instr" in etmprof("decode", *APP, "--stacks", "-o", "list").stderr


def test_functions_whose_short_names_are_alike_are_told_apart():
    source = """volatile int sink;
    namespace a_namespace_whose_name_is_long_enough::to_have_its_arguments_dropped {
    template <class T> [[gnu::noinline]] void Put(T x) { sink = x; }
    }
    using namespace a_namespace_whose_name_is_long_enough::to_have_its_arguments_dropped;
    int main() { Put<int>(1); Put<int>(2); Put<char>(3); }"""
    trace(*CLANG, "-O1", source=source)
    for flags in [], ["--callers=main"]:
        text = etmprof("report", *APP, "--binary=/app$", *flags).stdout
        calls = re.findall(r"(\d)  void \S+::Put<>\(\) \[(\w+)\]", text)
        assert sorted(calls) == [("1", "char"), ("2", "int")]
