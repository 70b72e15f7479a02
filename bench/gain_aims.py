"""How gain.py scores a build, and what it must reach."""

from statistics import geometric_mean
from typing import Iterator, NamedTuple, Sequence

from gain_builds import Footprint

CUTS = ("instructions", "taken")


class Comparison(NamedTuple):
    plain: Footprint
    yardstick: Footprint
    own: Footprint


def ratio(rows: Sequence[Comparison], count: str, of: str, to: str) -> float:
    return geometric_mean(
        getattr(getattr(row, of), count) / getattr(getattr(row, to), count) for row in rows
    )


def cut(rows: Sequence[Comparison], count: str, build: str = "own") -> float:
    return 1 - ratio(rows, count, build, "plain")


def share(rows: Sequence[Comparison], count: str) -> float:
    """Of the yardstick's cut. Where that gains nothing, any gain will do."""
    own, best = cut(rows, count), cut(rows, count, "yardstick")
    return own / best if best > 0 else float(own >= 0)


def cost(rows: Sequence[Comparison], count: str) -> float:
    return ratio(rows, count, "own", "yardstick")


def cells_of(rows: Sequence[Comparison]) -> list[str]:
    cuts = [[f"{-cut(rows, count):+.1%}", f"{share(rows, count):.0%}"] for count in CUTS]
    costs = [f"{cost(rows, count):.0%}" for count in ("cache_misses", "tlb_misses", "code_bytes")]
    return [*cuts[0], *cuts[1], *costs]


class Aims(NamedTuple):
    """Shares are the least, of instructions and of taken branches. Costs are the most."""

    shares_of_each: tuple[float, float] = (0, 0)
    shares_of_all: tuple[float, float] = (0, 0)
    code_of_each: float = float("inf")
    cache_misses_of_all: float = float("inf")

    def missed_by(self, programs: dict[str, Comparison]) -> Iterator[str]:
        rows = list(programs.values())
        groups = [(name, [row], self.shares_of_each) for name, row in programs.items()]
        for name, group, aims in [*groups, ("all", rows, self.shares_of_all)]:
            for count, aim in zip(CUTS, aims):
                if share(group, count) < aim:
                    yield f"{name}, {count}: a share of {share(group, count):.0%}, for {aim:.0%}"
        for name, row in programs.items():
            if (code := cost([row], "code_bytes")) > self.code_of_each:
                yield f"{name}, code: {code:.0%}, for {self.code_of_each:.0%}"
        if (misses := cost(rows, "cache_misses")) > self.cache_misses_of_all:
            yield f"all, cache misses: {misses:.0%}, for {self.cache_misses_of_all:.0%}"
