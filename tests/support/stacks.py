"""The generator's true stacks, named by LLVM's tools, and ways to hold others against them."""

import json
import re
import subprocess
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

UNKNOWN = "[unknown]"
CLONE = r"\.(cold|part|__part|isra|constprop|lto_priv|llvm|localalias)\b"
SUFFIX = rf"({CLONE}|@).*"
Stack = tuple[str, ...]  # Outermost first.
Stacks = Counter[Stack]


class Place(NamedTuple):
    binary: str  # The file's name.
    address: int


def llvm(tool: str, *arguments: object, lines: Iterable[str] = ()) -> str:
    command, text = [f"llvm-{tool}-22", *map(str, arguments)], "".join(f"{x}\n" for x in lines)
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def demangled(symbols: Iterable[str]) -> dict[str, str]:
    """Without a version, or what the compiler adds to a clone or to a part that it splits off."""
    plain = {symbol: re.sub(SUFFIX, "", symbol) for symbol in symbols}
    names = llvm("cxxfilt", lines=plain.values()).splitlines() if plain else []
    return dict(zip(plain, names, strict=True))


class Functions:
    """Those of one ELF file, with its PLT. An IFUNC symbol does not name the code that it is at."""

    def __init__(self, file: Path) -> None:
        table = llvm("readelf", "--symbols", file)
        rows = re.findall(r": (\w+) +(\d+) FUNC +\w+ +\w+ (?:\[.*\])? *\d+ (.*)", table)
        self.symbols: dict[int, list[str]] = defaultdict(list)
        self.sizes: Counter[int] = Counter()
        for start, size, symbol in rows:
            self.symbols[int(start, 16)].append(symbol)
            self.sizes[int(start, 16)] = max(int(size), self.sizes[int(start, 16)])
        stubs = re.findall(r"^(\w+) <([^*]\S*)@plt>:", llvm("objdump", "-dj.plt", file), re.M)
        names = demangled(row[-1] for row in rows + stubs)
        self.names = {at: sorted(names[x] for x in found) for at, found in self.symbols.items()}
        for start, symbol in stubs:
            self.names[int(start, 16)], self.sizes[int(start, 16)] = [f"{names[symbol]}@plt"], 16
        # Assembly may give no size.
        sections = re.findall(r"PROGBITS +(\w+) \w+ (\w+) \w+ +AX", llvm("readelf", "-S", file))
        ends = {int(start, 16) + int(size, 16) for start, size in sections}
        self.starts = sorted(ends | set(self.names))

    def start_of(self, address: int) -> int | None:
        start = self.starts[bisect_right(self.starts, address) - 1]
        covers = start in self.names and 0 <= address - start < (self.sizes[start] or 1 << 64)
        return start if covers else None


class Line(NamedTuple):
    symbol: str
    number: int
    declaration: tuple[str, int]  # The function's file and line.


def source_lines(
    file: Path, addresses: Iterable[int], names: str = "linkage"
) -> dict[int, list[Line]]:
    """Each address's function and those inlined there, outermost first."""
    flags = ["--no-demangle", "--no-debuginfod", "--output-style=JSON", f"--obj={file}"]
    text = llvm("symbolizer", *flags, f"--functions={names}", lines=map(hex, addresses))
    return {
        int(row["Address"], 16): [
            Line(x["FunctionName"], x["Line"], (x["StartFileName"], x["StartLine"]))
            for x in row["Symbol"][::-1]
        ]
        for row in map(json.loads, text.splitlines())
    }


def without_parts(lines: list[Line]) -> list[Line]:
    """GCC may split a part off a function, and inline it again on the line of the declaration."""
    return lines[:1] + [
        line
        for caller, line in zip(lines, lines[1:])
        if not (line.declaration == caller.declaration and caller.number == line.declaration[1])
        or line.symbol.partition("<")[0] not in caller.symbol
    ]


FUNCTIONS: dict[bytes, Functions] = {}


def functions_in(file: Path) -> Functions:
    """Most tests have the same libraries."""
    if (content := file.read_bytes()) not in FUNCTIONS:
        FUNCTIONS[content] = Functions(file)
    return FUNCTIONS[content]


class TrueStacks:
    """A .stacks file, with the binaries in `symdir`."""

    def __init__(self, path: Path, symdir: Path = Path("symdir")) -> None:
        self.frames: dict[int, tuple[int, Place]] = {}
        self.ranges: list[tuple[int, str, range, int]] = []
        for tag, *row in map(str.split, path.read_text().splitlines()):
            if tag == "frame":
                place = Place(row[2].rpartition("/")[2], int(row[3], 16))
                self.frames[int(row[0])] = int(row[1]), place
            elif tag == "range":
                addresses = range(int(row[2], 16), int(row[3], 16) + 4, 4)
                self.ranges.append((int(row[0]), row[1].rpartition("/")[2], addresses, int(row[4])))
        ran = {row[1] for row in self.ranges} | {row[1].binary for row in self.frames.values()}
        self.files = {file.name: file for file in sorted(symdir.rglob("*")) if file.name in ran}
        self.functions = {name: functions_in(file) for name, file in self.files.items()}
        self.names: dict[str, dict[int, Stack]] = {}
        # Any of a function's names is right, so each stands for the first.
        self.alias: dict[str, str] = {}
        for functions in self.functions.values():
            for names in functions.names.values():
                first = next((self.alias[name] for name in names if name in self.alias), names[0])
                self.alias.update((name, first) for name in names if name not in self.alias)

    def callers(self, frame: int) -> Iterator[Place]:
        """Innermost first."""
        while frame:
            frame, place = self.frames[frame]
            yield place

    def first_runs(self, binary: str) -> list[list[str]]:
        """The symbols of each of its functions that ran, in the order of their first run."""
        functions = self.functions[binary]
        starts = (functions.start_of(row[2][0]) for row in self.ranges if row[1] == binary)
        return [functions.symbols[at] for at in dict.fromkeys(starts) if at in functions.symbols]

    def names_in(self, binary: str) -> dict[int, Stack]:
        """The frames of each address that ran or waited."""
        if binary in self.names:
            return self.names[binary]
        addresses = {place.address for _, place in self.frames.values() if place.binary == binary}
        addresses.update(*{row[2] for row in self.ranges if row[1] == binary})
        functions, file = self.functions[binary], self.files[binary]
        lines = source_lines(file, addresses) if b".debug_info\0" in file.read_bytes() else {}
        inlined = demangled({line.symbol for found in lines.values() for line in found})
        # GCC gives a local C++ function no linkage name, but one with code of its own has a symbol.
        own = source_lines(file, functions.symbols, "short") if lines else {}
        local = {(x[0].symbol, x[0].declaration): functions.names[at][0] for at, x in own.items()}
        names = self.names[binary] = {}
        for address in addresses:
            start = functions.start_of(address)
            outer = f"[{binary}]" if start is None else functions.names[start][0]
            inner = [
                local.get((line.symbol, line.declaration), inlined[line.symbol])
                for line in without_parts(lines.get(address, []))[1:]
            ]
            names[address] = tuple(self.alias.get(name, name) for name in (outer, *inner))
        return names

    def folded(self, without: Collection[str] = (), only: Place | None = None) -> Stacks:
        """`without` names binaries that the decoder was not given."""
        names = {binary: self.names_in(binary) for binary in self.files if binary not in without}
        outer: dict[int, Stack] = {0: ()}
        for number, (caller, (binary, address)) in self.frames.items():
            inner = names[binary][address] if binary in names else (f"[{binary}]",)
            outer[number] = joined(outer[caller], inner)
        leaves: Counter[tuple[int, Stack]] = Counter()
        for caller, binary, addresses, count in self.ranges:
            for address in addresses if binary in names else ():
                if only is None or only == (binary, address):
                    leaves[caller, names[binary][address]] += count
        stacks: Stacks = Counter()
        for (caller, inner), count in leaves.items():
            stacks[joined(outer[caller], inner)] += count
        return stacks

    def entries(self, binary: str, name: str) -> Stacks:
        """How often that function's first instruction ran."""
        (start,) = (at for at, names in self.functions[binary].names.items() if name in names)
        return self.folded(only=Place(binary, start))

    def with_same_aliases(self, stacks: Stacks) -> Stacks:
        """A clone's name may keep its suffix."""
        names = {name for stack in stacks for name in stack}
        plain = {name: re.sub(rf"( \()?{CLONE}.*", "", name) for name in names}
        same = {name: self.alias.get(plain[name], plain[name]) for name in names}
        return regrouped(stacks, lambda stack: tuple(same[name] for name in stack))


def joined(outer: Stack, inner: Stack) -> Stack:
    """Frames in a row that have only their file's name are one."""
    return outer if inner[0].startswith("[") and outer[-1:] == inner else outer + inner


def regrouped(stacks: Stacks, change: Callable[[Stack], Stack]) -> Stacks:
    result: Stacks = Counter()
    for stack, count in stacks.items():
        result[change(stack)] += count
    return result


def leaves_of(stacks: Stacks) -> Stacks:
    return regrouped(stacks, lambda stack: stack[-1:])


def read_folded(text: str) -> Stacks:
    rows = [line.rpartition(" ") for line in text.split("\n")[:-1]]
    stacks = Counter({tuple(frames.split(";")): int(count) for frames, _, count in rows})
    assert len(stacks) == len(rows) and all(stacks.values()), "a stack is repeated or empty"
    return stacks


def whole_share(stacks: Stacks) -> float:
    return sum(count for stack, count in stacks.items() if stack[0] != UNKNOWN) / stacks.total()


def describe(stacks: Stacks) -> str:
    shortest = sorted(stacks, key=len)[:4]
    return "".join(f"\n  {';'.join(stack)} {stacks[stack]}" for stack in shortest)


def assert_same(found: Stacks, truth: Stacks) -> None:
    extra, missing = found - truth, truth - found
    if extra or missing or not truth:
        raise AssertionError(
            f"{extra.total()} of {found.total()} instructions are under false stacks:"
            f"{describe(extra)}\n{missing.total()} lack their true ones:{describe(missing)}"
        )


def assert_true_suffixes(found: Stacks, truth: Stacks) -> None:
    """Each instruction has its true stack, or [unknown] and then the inner end of that.

    Two ends are nested or have no stack in common. So the counts can be dealt out to the true
    stacks just when no end is claimed more often than it ran."""
    assert_same(leaves_of(found), leaves_of(truth))
    spare: dict[int, Stacks] = defaultdict(Counter)  # By length.
    for stack, count in truth.items():
        spare[len(stack) + 1][("", *stack)] += count
    for stack, count in found.items():
        end = stack[1:] if stack[0] == UNKNOWN else ("", *stack)
        spare[len(end)][end] -= count
    for length in range(max(spare), 0, -1):
        if false := -spare[length]:
            raise AssertionError(f"these ends of stacks did not run so often:{describe(false)}")
        for end, count in spare.pop(length).items():
            spare[length - 1][end[1:]] += count
