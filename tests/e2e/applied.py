"""What a compiler says that it applied of a profile."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from tools import run

Line = tuple[str, int]  # With the name of its file.
CLANG_REMARKS = ["-Rpass-analysis=sample-profile", "-fno-caret-diagnostics"]
GCC_DUMPS = ["-fdump-ipa-afdo-details-blocks-lineno"]


def applied_by_clang(remarks: str) -> Counter[Line]:
    """The largest count on each line."""
    counts: Counter[Line] = Counter()
    for file, line, count in re.findall(r"([^/\s:]+):(\d+):\d+: .*Applied (\d+) samples", remarks):
        counts[file, int(line)] = max(counts[file, int(line)], int(count))
    return counts


def applied_by_gcc(folder: Path = Path()) -> Counter[Line]:
    """The same, from the blocks in its dumps."""
    counts: Counter[Line] = Counter()
    for dump in folder.glob("*.afdo"):
        for block in dump.read_text(errors="replace").split("basic block ")[1:]:
            if count := re.match(r".*count (\d+) \(auto FDO", block):
                for file, line in re.findall(r"([^/\s:\[]+):(\d+):\d+[^]]*\] (?!# DEBUG)", block):
                    counts[file, int(line)] = max(counts[file, int(line)], int(count[1]))
    return counts


def lines_that_ran(truth: Path) -> dict[str, Counter[Line]]:
    """For each symbol of ./app, the instructions that QEMU ran on each line, by llvm-symbolizer."""
    rows = [line.split() for line in truth.read_text().splitlines()]
    own = next(row[1] for row in rows if row[:1] + row[2:3] == ["binary", "/target/app"])
    counts: Counter[int] = Counter()
    for first, last, count in (row[2:] for row in rows if row[:2] == ["range", own]):
        counts.update(dict.fromkeys(range(int(first, 16), int(last, 16) + 4, 4), int(count)))
    addresses = "".join(f"{address:#x}\n" for address in counts)
    symbolizer = ["llvm-symbolizer-22", "--obj=app", "--no-demangle", "--output-style=JSON"]
    functions: dict[str, Counter[Line]] = defaultdict(Counter)
    for answer in map(json.loads, run(*symbolizer, input=addresses).stdout.splitlines()):
        inner, outer = answer["Symbol"][0], answer["Symbol"][-1]
        if inner["Line"]:
            line = Path(inner["FileName"]).name, inner["Line"]
            functions[outer["FunctionName"]][line] += counts[int(answer["Address"], 16)]
    return functions


def lost_functions(truth: Path, applied: Counter[Line], least: float) -> dict[str, float]:
    """Each with its share of what ran. Some lines have no statement to count, such as a function's
    braces, so a function is lost if at most that share of it ran on lines that got a count."""
    functions = lines_that_ran(truth)
    everything = sum(lines.total() for lines in functions.values())
    return {
        name: lines.total() / everything
        for name, lines in functions.items()
        if sum(count for line, count in lines.items() if applied[line]) <= least * lines.total()
    }
