"""Decoding with call stacks, against decoding without."""

import subprocess
import sys
from pathlib import Path

from decoding import title
from inputs import PERF_DEFAULT, ROOT, Inputs, made
from measure import Command, Scoreboard, run
from truth import instructions_of, require

sys.path.append(str(ROOT / "tests/support"))

from stacks import TrueStacks, assert_same, read_folded, whole_share  # noqa: E402

SPEED, MEMORY = 0.3, 2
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


def decode(inputs: Inputs, recording: Path, name: str, *flags: str) -> Command:
    how = ["-j1", "--symdir", inputs.symdir, *flags]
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
    rounds = [[run(command) for command in commands] for _ in range(5)]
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
    compare(inputs, inputs.recording("plain", *flows), board)
    compare(inputs, inputs.recording("timestamps", *PERF_DEFAULT, *flows), board)
    compare(inputs, inputs.recording("lua", "--stacks", *[lua_flow(inputs)] * 4), board)
