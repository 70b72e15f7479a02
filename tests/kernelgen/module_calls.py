"""Calls between a module and another binary, by caller and callee: the truth, and a profile's."""

import bisect
from collections import Counter

from counts import read_llvm_text
from kernel_run import Run
from scoring import layout_of

Calls = Counter[tuple[str, str]]


def without_suffix(name: str) -> str:
    """A profile may drop what the compiler adds, such as `.isra.0`."""
    return name.partition(".")[0]


def first_names(run: Run) -> dict[str, str]:
    """A function such as memcpy has several names, and a profile may use any."""
    functions = layout_of(run).functions.values()
    return {name: without_suffix(min(names)) for names in functions for name in names}


def true_calls(run: Run, caller: str | None = None) -> Calls:
    """Those made with B or BL, so tail calls too. `caller` chooses one binary's."""
    layout, name_of = layout_of(run), first_names(run)
    starts = list(layout.functions)
    direct = {address for address, opcode, _ in run.tally("truth") if opcode >> 26 & 31 == 0b00101}
    calls: Calls = Counter()
    for source, target, count in run.tally("calls"):
        is_chosen = source in direct and caller in (None, layout.binary_at(source))
        if is_chosen and target in layout.functions:
            start = starts[bisect.bisect(starts, source) - 1]
            calls[
                name_of[layout.functions[start][0]], name_of[layout.functions[target][0]]
            ] += count
    return calls


def profiled_calls(run: Run, llvm_text: str) -> Calls:
    """Every call target, under the function into which its call site was inlined."""
    name_of = first_names(run)
    calls: Calls = Counter()
    for (function, *rest), count in read_llvm_text(llvm_text).items():
        # A call target follows its line. An inlined function's frame has a space.
        if len(rest) > 1 and " " not in rest[-2]:
            calls[name_of.get(function, function), name_of.get(rest[-1], rest[-1])] += count
    return calls
