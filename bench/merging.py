"""Merging a fleet's branch lists."""

from pathlib import Path

from inputs import Inputs, each, made
from measure import Command, Scoreboard, race

DEVICES = 100


def measure(inputs: Inputs, simpleperf: Path | None, board: Scoreboard) -> None:
    recordings, work = inputs.devices(DEVICES), inputs.work
    symdir = ["--symdir", inputs.symdir]

    def lists(kind: str, *command: object) -> list[Path]:
        def make(n: int) -> Path:
            return made(work / kind / str(n), lambda to: [*command, recordings[n], "-o", to])

        return each(make, range(DEVICES))

    def named(name: str, paths: list[Path]) -> str:
        (work / name).write_text("\n".join(map(str, paths)))
        return f"@{work / name}"

    def merge(paths: list[Path], threads: int, *flags: object) -> list[Command]:
        names = named(f"{paths[0].parent.name}{len(paths)}.txt", paths)
        return [[inputs.etmprof, "merge", names, *flags, "-j", threads, "-o", work / "sum.blist"]]

    resolved = lists("resolved", inputs.etmprof, "decode", *symdir)
    unresolved = lists("unresolved", inputs.etmprof, "decode")
    if simpleperf:
        inject = [simpleperf, "inject", *symdir, "--output", "branch-list", "-i"]
        theirs = lists("simpleperf", *inject)
        peer = [[*inject, named("simpleperf.txt", theirs), "-o", work / "sum.list"]]
        for kind, ours, target in (
            ("resolved lists", merge(resolved, 1), 10),
            ("unresolved lists, kept so", merge(unresolved, 1), 0),
            ("of simpleperf's lists, resolved on the way", merge(theirs, 1, *symdir), 0),
        ):
            board.ratio(
                f"Merging {DEVICES} {kind}", "simpleperf", race(ours, peer, rounds=3), target
            )
    else:
        board.skip("Merging against simpleperf", "pass --simpleperf PATH")

    def mixture(n: int) -> Path:
        pair = [resolved[n % DEVICES], f"--weighted-input=2,{resolved[n // DEVICES]}"]
        command = [inputs.etmprof, "merge", *pair, "--keep-duplicates", "-j1", "-o"]
        return made(work / "fleet" / str(n), lambda to: [*command, to])

    fleet = each(mixture, range(DEVICES**2))
    tenth = fleet[::11] + fleet[1:1000:11][:90]
    times = race(merge(tenth, 2), merge(tenth, 1))
    board.ratio(f"Merging {len(tenth):,} lists on two threads", "one thread", times, 1.7)
    size = sum(path.stat().st_size for path in fleet) / len(fleet) / 1000

    board.growth(
        f"From 1,000 to 10,000 lists of {size:.0f} kB", merge(tenth, 1), merge(fleet, 1), 10
    )
