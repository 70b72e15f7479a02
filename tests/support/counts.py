"""Reads the generator's truth, and etmprof's outputs, into forms that can be compared."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Counts:
    """One binary's instructions and taken branches, by file offset. 0 is outside the binary."""

    instructions: Counter[int] = field(default_factory=Counter)
    branches: Counter[tuple[int, int]] = field(default_factory=Counter)

    def add_range(self, first: int, last: int, count: int) -> None:
        for offset in range(first, last + 4, 4):
            self.instructions[offset] += count


def read_truth(*paths: Path) -> dict[str, Counts]:
    """The sum of some truth files, by recorded path."""
    binaries: dict[str, Counts] = defaultdict(Counts)
    for path in paths:
        names = {}
        segments: dict[str, list[tuple[int, int]]] = defaultdict(list)

        def offset(own: str, word: str) -> int:
            address = int(word, 16)
            start, position = max(segment for segment in segments[own] if segment[0] <= address)
            return int(address - start + position)

        for tag, own, *rest in map(str.split, path.read_text().splitlines()):
            if tag == "binary":
                names[own] = rest[0]
            if tag in ("binary", "segment"):
                segments[own].append((int(rest[-2], 16), int(rest[-1], 16)))
            elif tag == "range":
                first, last = (offset(own, word) for word in rest[:2])
                binaries[names[own]].add_range(first, last, int(rest[2]))
            elif tag == "branch":
                target = offset(own, rest[2]) if rest[1] == own else 0
                binaries[names[own]].branches[offset(own, rest[0]), target] += int(rest[3])
    return dict(binaries)


def read_autofdo(text: str) -> dict[str, Counts]:
    binaries, counts = {}, Counts()
    for line in text.splitlines():
        if row := re.fullmatch(r"(\w+)(->?)(\w+):(\d+)", line):
            left, right, count = int(row[1], 16), int(row[3], 16), int(row[4])
            if row[2] == "-":
                counts.add_range(left, right, count)
            else:
                counts.branches[left, right] += count
        elif line.startswith(("// /", "// [")):
            binaries[line[3:]], counts = counts, Counts()
    return binaries


def profgen_input(truth: Path, recorded_path: str) -> str:
    """One binary's truth as llvm-profgen's unsymbolized input, at ELF addresses."""
    rows = [line.split() for line in truth.read_text().splitlines()]
    own = next(row[1] for row in rows if row[0] == "binary" and row[2] == recorded_path)
    ranges = [f"{row[2]}-{row[3]}:{row[4]}" for row in rows if row[:2] == ["range", own]]
    branches = [
        f"{row[2] if row[1] == own else 0}->{row[4]}:{row[5]}"
        for row in rows
        if row[0] == "branch" and row[3] == own
    ]
    return "\n".join([str(len(ranges)), *ranges, str(len(branches)), *branches, ""])


def read_llvm_text(text: str) -> dict[tuple[str, ...], int]:
    """Each number of a text profile, by its inline stack and then 'total', 'head', a line, or a
    line and a call target."""
    numbers: dict[tuple[str, ...], int] = {}
    stack: list[str] = []
    for line in text.splitlines():
        depth = len(line) - len(line.lstrip(" "))
        del stack[depth:]
        if depth == 0:
            name, total, head = line.rsplit(":", 2)
            stack.append(name)
            numbers[name, "total"], numbers[name, "head"] = int(total), int(head)
            continue
        place, rest = line.split(maxsplit=1)
        place = place.rstrip(":")
        if (first := rest.split()[0]).isdigit():
            numbers[(*stack, place)] = int(first)
            for callee, count in re.findall(r" (.+?):(\d+)(?= |$)", rest):
                numbers[(*stack, place, callee)] = int(count)
        else:
            name, total = rest.rsplit(":", 1)
            stack.append(f"{place} {name}")
            numbers[(*stack, "total")] = int(total)
    return numbers
