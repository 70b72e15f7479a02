"""The stacks of real programs are the true ones, or on lossy recordings true as far as they go."""

import pytest

from real_programs import DEBIAN, SCRIPT, compile_real, with_debians_libraries
from stack_runs import capture_stacks, folded, record
from stacks import assert_same, assert_true_suffixes
from tools import CLANG, GCC

BUSY = "--interrupt 2000 --chunk-bytes 100000"
WHOLE = [BUSY, f"{BUSY} --dialect perf --timestamps 50 --ete --raw --return-stack 8"]
LOSSY = [f"{BUSY} --overflow 3000 --lose 5", f"{BUSY} --attach 100000 --ete --raw --wrapped"]


def check(*command):
    flow = capture_stacks(*command)
    for machine in WHOLE + LOSSY:
        recording, truth = record(*machine.split(), flow)
        compare = assert_same if machine in WHOLE else assert_true_suffixes
        compare(folded(truth, recording), truth.folded())


@pytest.mark.parametrize("program", ["lua5.4", "pugixml"])
@pytest.mark.parametrize("compiler", [CLANG, GCC], ids=["clang", "gcc"])
def test_built_from_source(program, compiler):
    check("./app", *compile_real(program, compiler, ""))


@pytest.mark.parametrize(
    "command",
    [
        ["lua5.4", "-e", SCRIPT],
        ["aarch64-linux-gnu-objdump", "-dj.init", DEBIAN / "arm64/usr/bin/lua5.4"],
    ],
    ids=["lua", "binutils"],
)
def test_debians_stripped_packages(command):
    check(*with_debians_libraries(*command))
