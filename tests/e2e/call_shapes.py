"""A program with shared, recursive and inlined callees, and what QEMU saw each of them run."""

import re

from consumers import trace
from counts import read_truth
from tools import CLANG, run

SOURCE = """
volatile int sink;
extern "C" {
[[gnu::noinline]] void Leaf() { sink = 1; sink = 2; }
[[gnu::always_inline]] inline void Inlined() { Leaf(); }
[[gnu::noinline]] void Deep(int n) { if (n) Deep(n - 1); else Leaf(); sink = n; }
[[gnu::noinline]] void Often() { for (int i = 0; i < 700; ++i) Inlined(); }
[[gnu::noinline]] void Seldom() { for (int i = 0; i < 100; ++i) Deep(5); }
}
int main() { Often(); Seldom(); }
"""
LEAF_CALLS = {"Inlined": 700, "Deep": 100}


def trace_call_shapes() -> dict[str, int]:
    """Records app.data. Gives each symbol's true instructions, with those of its callees."""
    flags = ["-O1", "-g", "-fno-optimize-sibling-calls", "-nostdlib++", "-Wl,-z,separate-code"]
    ran = read_truth(trace(*CLANG, *flags, source=SOURCE)[1])["/target/app"].instructions
    symbols = re.findall(r"(\w+) (\w+) T (\w+)", run("llvm-nm-22", "-S", "app").stdout)
    counts = {
        name: sum(ran[int(start, 16) + at] for at in range(int(size, 16)))
        for start, size, name in symbols
    }
    leaf = counts["Leaf"] // sum(LEAF_CALLS.values())
    counts["Often"] += leaf * LEAF_CALLS["Inlined"]
    counts["Deep"] += leaf * LEAF_CALLS["Deep"]
    counts["Seldom"] += counts["Deep"]
    counts["main"] += counts["Often"] + counts["Seldom"]
    return counts
