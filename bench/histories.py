"""Recordings with long histories: ten times the mappings, processes or builds."""

import struct
import sys
from collections.abc import Callable
from pathlib import Path

from inputs import ROOT, Inputs
from measure import Command, Scoreboard

sys.path.append(str(ROOT / "tests/support"))

from scenario import AT, SYNC, Scenario, calls, running  # noqa: E402

PAGE = 4096


def new_mappings(scenario: Scenario, step: int) -> None:
    scenario.map(1, AT + PAGE * (1 + step), "//anon")


def one_address_again(scenario: Scenario, step: int) -> None:
    scenario.map(1, AT + PAGE, f"/plugin{step % 2}")


def process_ids_again(scenario: Scenario, step: int) -> None:
    pid = 2 + step % 100
    scenario.fork(1, pid, pid)
    scenario.chunk(SYNC + calls(1, pid))
    scenario.exit(pid, pid)


def builds_of_one_name(scenario: Scenario, step: int) -> None:
    scenario.map(2 + step, AT, "/app", build_id=struct.pack(">I", 1 + step) * 5)
    scenario.chunk(SYNC + calls(1, 2 + step))


def measure(inputs: Inputs, board: Scoreboard) -> None:
    def through_a_pipe(change: Callable[[Scenario, int], None], steps: int) -> list[Command]:
        scenario = running("app")
        for step in range(steps):
            change(scenario, step)
            scenario.chunk(SYNC + calls(1, 1))
        path: Path = inputs.work / f"{change.__name__}{steps}.data"
        path.write_bytes(scenario.as_pipe())
        return [["sh", "-c", 'cat "$0" | "$1" decode - -j1 -o /dev/null', path, inputs.etmprof]]

    for change in new_mappings, one_address_again, process_ids_again, builds_of_one_name:
        work = f"A pipe, from 2,000 to 20,000 buffers, with {change.__name__.replace('_', ' ')}"
        board.growth(work, through_a_pipe(change, 2000), through_a_pipe(change, 20_000), 10, 10)
