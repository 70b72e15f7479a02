"""Merging a fleet's branch lists."""

import random
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

from inputs import Inputs, each, made
from measure import Command, Scoreboard, race, run
from truth import (
    instructions_in,
    instructions_of,
    require,
    require_all_but_exceptions,
    require_exact,
)

DEVICES, UPLOADS = 100, 200


def edit_memory(source: Path, edit: Callable[[list[bytes]], list[bytes]], target: Path) -> None:
    """Changes which recordings a list remembers, as docs/branch-list-format.md lays them out."""
    data, header = source.read_bytes(), struct.Struct("<8sIIIIQI")
    magic, version, size, mark, memory, held, message = header.unpack_from(data)
    width = (memory - 12 - message) // held
    first, end = header.size + message, header.size + message + width * held
    rows = edit([data[at : at + width] for at in range(first, end, width)])
    rows.sort(key=lambda row: row[7::-1])
    more = width * (len(rows) - held)
    edited = header.pack(magic, version, size + more, mark, memory + more, len(rows), message)
    edited += data[header.size : first] + b"".join(rows) + data[end:-4]
    target.write_bytes(edited + struct.pack("<I", zlib.crc32(edited)))


def renamed(rows: list[bytes], seed: int) -> list[bytes]:
    seeded = random.Random(seed)
    return [seeded.randbytes(14) + row[14:] for row in rows]


def measure(inputs: Inputs, simpleperf: Path | None, board: Scoreboard) -> None:
    recordings, work = inputs.devices(UPLOADS), inputs.work
    symdir = ["--symdir", inputs.symdir]

    def lists(kind: str, *command: object, count: int = DEVICES) -> list[Path]:
        def make(n: int) -> Path:
            return made(work / kind / str(n), lambda to: [*command, recordings[n], "-o", to])

        return each(make, range(count))

    def named(name: str, paths: list[Path]) -> str:
        (work / name).write_text("\n".join(map(str, paths)))
        return f"@{work / name}"

    def merge(paths: list[Path], threads: int, *flags: object) -> list[Command]:
        names = named(f"{paths[0].parent.name}{len(paths)}.txt", paths)
        return [[inputs.etmprof, "merge", names, *flags, "-j", threads, "-o", work / "sum.blist"]]

    def sum_as_text() -> Path:
        run([inputs.etmprof, "profile", work / "sum.blist", *symdir, *as_text])
        return text

    text = work / "sum.txt"
    as_text = ["--format", "autofdo", "-o", text]
    resolved = lists("resolved", inputs.etmprof, "decode", *symdir)
    unresolved = lists("unresolved", inputs.etmprof, "decode")
    if simpleperf:
        inject = [simpleperf, "inject", *symdir, "--output", "branch-list", "-i"]
        theirs = lists("simpleperf", *inject, count=UPLOADS)
        peer = [[*inject, named("simpleperf.txt", theirs[:DEVICES]), "-o", work / "sum.list"]]
        for kind, ours, target in (
            ("resolved lists", merge(resolved, 1), 10),
            ("unresolved lists, kept so", merge(unresolved, 1), 0),
        ):
            times = race(ours, peer, rounds=3)
            require_exact(sum_as_text(), *recordings[:DEVICES])
            board.ratio(f"Merging {DEVICES} {kind}", "simpleperf", times, target)
        uploads = named("uploads.txt", theirs)
        times = race(
            [[inputs.etmprof, "profile", uploads, *symdir, "-j1", *as_text]],
            [
                [*inject, uploads, "-o", work / "sum.list"],
                [simpleperf, "inject", *symdir, "-i", work / "sum.list", "-o", work / "peer.txt"],
            ],
            rounds=3,
        )
        require_all_but_exceptions(text, recordings)
        board.ratio(
            f"{UPLOADS} of simpleperf's lists to AutoFDO text",
            "simpleperf's fastest route",
            times,
            8,
        )
    else:
        board.skip("Merging against simpleperf", "pass --simpleperf PATH")

    def mixture(n: int) -> Path:
        pair = [resolved[n % DEVICES], f"--weighted-input=2,{resolved[n // DEVICES]}"]
        command = [inputs.etmprof, "merge", *pair, "--keep-duplicates", "-j1", "-o"]
        path = made(work / "fleet" / str(n), lambda to: [*command, to])
        # Each stands for a device of its own, so no two may remember the same recording.
        edit_memory(path, lambda rows: renamed(rows, n), path)
        return path

    fleet = each(mixture, range(DEVICES**2))
    tenth = fleet[::11] + fleet[1:1000:11][:90]
    times = race(merge(tenth, 1), merge(tenth, 2))[::-1]
    ran = [instructions_of(recording) for recording in recordings[:DEVICES]]

    def check_sum_of(paths: list[Path]) -> None:
        pairs = (divmod(int(path.name), DEVICES) for path in paths)
        expected = sum(2 * ran[twice] + ran[once] for twice, once in pairs)
        require(instructions_in(sum_as_text()) == expected, text)

    check_sum_of(tenth)
    board.ratio(f"Merging {len(tenth):,} lists on two threads", "one thread", times, 1.7)
    size = sum(path.stat().st_size for path in fleet) / len(fleet) / 1000

    board.growth(
        f"From 1,000 to 10,000 lists of {size:.0f} kB", merge(tenth, 1), merge(fleet, 1), 10
    )
    check_sum_of(fleet)

    def daily(history: Path) -> list[Command]:
        uploads = named("today.txt", recordings[DEVICES:])
        aged = f"--weighted-input=0.9,{history}"
        return [[inputs.etmprof, "merge", aged, uploads, *symdir, "-j1", "-o", work / "sum.blist"]]

    run([inputs.etmprof, "merge", *resolved, "-o", work / "young.blist"])
    million = renamed([b""] * 1_000_000, DEVICES**2)
    edit_memory(work / "young.blist", lambda rows: rows + million, work / "old.blist")
    board.ratio(
        f"Adding {UPLOADS - DEVICES} recordings to a list of a million",
        f"adding them to one of {DEVICES}",
        race(daily(work / "old.blist"), daily(work / "young.blist")),
        0.91,
    )
