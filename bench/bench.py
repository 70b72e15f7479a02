"""Measures etmprof against its peers in one run. docs/performance.md gives the method."""

import argparse
import os
import sys
from pathlib import Path

import call_stacks
import decoding
import histories
import merging
import page
import profiling
import real_trace
import sampling
from inputs import ROOT, Inputs
from measure import Scoreboard

SHARED = Path(os.environ.get("ETMPROF_SHARED", ROOT.parent / "shared"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "--only",
        choices=["juno", "decode", "real", "stacks", "spe", "profile", "merge", "history", "page"],
        help="measure one part",
    )
    parser.add_argument(
        "--simpleperf", type=Path, help="a simpleperf program that runs on this machine"
    )
    parser.add_argument(
        "--juno",
        type=Path,
        default=SHARED / "data/snapshots/bugfix-exact-match",
        help="OpenCSD's bugfix-exact-match snapshot",
    )
    parser.add_argument(
        "--recording",
        type=Path,
        help="use this simulated recording, with its .truth and symdir/ beside it",
    )
    parser.add_argument("--bazel-bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--kernels", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    inputs, board = Inputs(options.bazel_bin, options.work), Scoreboard()
    print("The first run makes its inputs, which takes some minutes.", flush=True)
    if options.only in (None, "juno"):
        decoding.juno(inputs, options.juno, board)
    if options.only in (None, "decode"):
        decoding.measure(inputs, options.recording, options.simpleperf, board)
    if options.only in (None, "real"):
        real_trace.measure(inputs, options.kernels, board)
    if options.only in (None, "stacks"):
        call_stacks.measure(inputs, board)
    if options.only in (None, "spe"):
        sampling.measure(inputs, board)
    if options.only in (None, "profile"):
        profiling.measure(inputs, options.simpleperf, board)
    if options.only in (None, "merge"):
        merging.measure(inputs, options.simpleperf, board)
    if options.only in (None, "history"):
        histories.measure(inputs, board)
    if options.only in (None, "page"):
        page.measure(inputs, options.kernels, board)
    return int(board.missed)


if __name__ == "__main__":
    sys.exit(main())
