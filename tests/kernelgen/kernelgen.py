"""Builds real kernels, runs them under QEMU as simulated recordings, and scores etmprof on those.

The kernels and their patching are real. A run has one CPU and traces only the kernel. Process ids
and user addresses are made up, and there is no overflow, return stack or speculation. Interrupts
follow the host's clock and KASLR is random, so no two boots are equal.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "support"))

from run_cache import RUNS, make_variant  # noqa: E402
from score_table import print_table  # noqa: E402


def absolute(text: str) -> Path:
    return Path(text).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=absolute, required=True, help="where kernels and runs are")
    commands = parser.add_subparsers(dest="command", required=True)
    make = commands.add_parser("make", help="build and run whatever the cache lacks")
    make.add_argument("--tools", type=absolute, required=True, help="has capture.so and encode")
    make.add_argument("--kernel", action="append", choices=RUNS, help="default: all")
    score = commands.add_parser("score", help="print a program's scores")
    score.add_argument("etmprof", type=absolute)
    score.add_argument("regex", nargs="?", default="", help="chooses by KERNEL/RUN/INPUT")
    score.add_argument("--modules", action="store_true", help="add each one's RIGHT/RAN +WRONG")
    options = parser.parse_args()

    if options.command == "make":
        for variant in options.kernel or RUNS:
            make_variant(variant, options.cache, options.tools)
    else:
        print_table(options.etmprof, options.cache, options.regex, options.modules)


if __name__ == "__main__":
    main()
