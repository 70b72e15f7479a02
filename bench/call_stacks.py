"""Decoding with call stacks, against decoding without."""

import json
import re
import subprocess
import sys
from pathlib import Path

from decoding import title
from inputs import PERF_DEFAULT, ROOT, Inputs, made
from measure import Command, Scoreboard, race, run, shuffled
from real_trace import SYSTEM_WIDE
from truth import instructions_of, require

sys.path.append(str(ROOT / "tests/support"))

from stacks import TrueStacks, assert_same, read_folded, whole_share  # noqa: E402

SPEED, MEMORY = 0.4, 2
SCRIPT = """
local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end
for round = 1, 60 do
  local words = {}
  for i = 1, 500 do words[i] = string.format("%x-%d", i * round * 7919 % 1009, i):upper() end
  table.sort(words, function(a, b) return a > b end)
  for _, word in ipairs(words) do pcall(error, (word:gsub("%d+", "<%0>"))) end
  tree(9)
end
"""


def decode(inputs: Inputs, recording: Path, name: str, *flags: str, threads: int = 1) -> Command:
    how = [f"-j{threads}", "--symdir", inputs.symdir, *flags]
    return [inputs.etmprof, "decode", recording, *how, "-o", inputs.work / name]


def check(inputs: Inputs, recording: Path, stored: Path) -> None:
    flags = ["--symdir", str(inputs.symdir), "--format=folded", "-o-"]
    text = subprocess.run([inputs.etmprof, "profile", stored, *flags], capture_output=True).stdout
    found = read_folded(text.decode())
    require(found.total() == instructions_of(recording) and whole_share(found) == 1, stored)
    if (path := recording.with_suffix(".stacks")).exists():
        truth = TrueStacks(path, inputs.symdir)
        assert_same(truth.with_same_aliases(found), truth.folded())


def compare(inputs: Inputs, recording: Path, board: Scoreboard) -> None:
    commands = decode(inputs, recording, "stacks", "--stacks"), decode(inputs, recording, "flat")
    rounds = [shuffled(*([command] for command in commands)) for _ in range(7)]
    stacks, flat = sorted(rounds, key=lambda costs: costs[1].seconds / costs[0].seconds)[2]
    check(inputs, recording, inputs.work / "stacks")
    work, speed = f"{title(recording)} with --stacks", flat.seconds / stacks.seconds
    detail = f"{stacks.seconds * 1e3:,.0f} ms against {flat.seconds * 1e3:,.0f} ms without"
    board.row(work, f"{detail}: {speed:.0%} of the speed", f"{SPEED:.0%}", speed >= SPEED)

    # The tree's size is what it adds to a merge that only reads the list and writes it again.
    with_tree, without = (
        run([inputs.etmprof, "merge", inputs.work / name, "-j1", "-o", "/dev/null"]).megabytes
        for name in ("stacks", "flat")
    )
    tree = with_tree - without
    detail = f"{stacks.megabytes:.0f} MB against {flat.megabytes:.0f} MB; the tree is {tree:.0f} MB"
    fits = stacks.megabytes <= MEMORY * flat.megabytes + tree
    board.row(f"{work}, memory", detail, f"{MEMORY}x and the tree", fits)


def two_threads(inputs: Inputs, recording: Path, board: Scoreboard) -> None:
    two, one = (decode(inputs, recording, f"stacks-j{n}", "--stacks", threads=n) for n in (2, 1))
    times = race([two], [one], rounds=7)
    require(
        (inputs.work / "stacks-j2").read_bytes() == (inputs.work / "stacks-j1").read_bytes(),
        recording,
    )
    board.ratio(f"{title(recording)} with --stacks, on two threads", "one thread", times, 1.6)


def journal_size(inputs: Inputs, recording: Path, board: Scoreboard) -> None:
    """Only the journal is written with pwrite."""
    log = inputs.work / "writes"
    run(
        [
            "strace",
            "-f",
            "-e",
            "trace=pwrite64",
            "-o",
            log,
            *decode(inputs, recording, "stacks", "--stacks"),
        ]
    )
    written = sum(map(int, re.findall(r"= (\d+)$", log.read_text(), re.M)))
    share = written / recording.stat().st_size
    board.row(
        f"The journal of {title(recording)}", f"{share:.0%} of its size", "50%", 0 < share <= 0.5
    )


def latency(inputs: Inputs, recording: Path, board: Scoreboard) -> None:
    """Of the function that is called most."""
    report = [
        str(word)
        for word in (inputs.etmprof, "report", recording, "--symdir", inputs.symdir, "-j1")
    ]
    functions = json.loads(subprocess.check_output([*report, "--json"]))["functions"]
    busiest = max(functions, key=lambda function: int(function["calls"]))
    asked = [*report, "--latency", busiest["symbol"]]
    found = json.loads(subprocess.check_output([*asked, "--json"]))["latency"]
    require(sum(each["calls"] for each in found) == busiest["calls"], recording)
    times = race([asked], [decode(inputs, recording, "stacks", "--stacks")], rounds=7)
    board.ratio(
        f"The latency of {busiest['calls']:,} calls in {title(recording)}", "stacks", times, 0.5
    )


def lua_flow(inputs: Inputs) -> Path:
    """Debian's own build. Its errors are longjmps."""
    folder = inputs.work / "debian-lua"
    run([ROOT / "packaging/unpack_debs.sh", "arm64", folder, "lua5.4", "libreadline8", "libtinfo6"])
    loader = ["/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", "--library-path"]
    command = [*loader, folder / "lib/aarch64-linux-gnu", folder / "usr/bin/lua5.4", "-e", SCRIPT]
    capture = [inputs.tracegen, "capture", "--stacks", "-o"]
    return made(inputs.work / "lua.flow", lambda to: [*capture, to, "--", *command])


def measure(inputs: Inputs, board: Scoreboard) -> None:
    flows = inputs.long_flows()[:3]
    for recording in (
        inputs.recording("plain", *flows),
        inputs.recording("timestamps", *PERF_DEFAULT, *flows),
        inputs.recording("lua", "--stacks", *[lua_flow(inputs)] * 4),
    ):
        compare(inputs, recording, board)
        journal_size(inputs, recording, board)
        latency(inputs, recording, board)
    compare(inputs, inputs.recording("plain-ten-times", *flows * 10), board)
    two_threads(inputs, inputs.recording("system-wide", *SYSTEM_WIDE, *flows), board)
