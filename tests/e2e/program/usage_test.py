"""Each message names the mistake, nothing aborts, and a large loss is a warning."""

import pytest

from scenario import SYNC, assemble, calls, running
from tools import ETMPROF, etmprof, run


@pytest.fixture(autouse=True)
def recording():
    assemble("a", "nop; ret", "-Wl,--build-id")
    scenario = running("a")
    scenario.chunk(SYNC + calls(1, 1))
    etmprof("decode", scenario.write(), "--symdir", "symdir", "-o", "list")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("mrege list -o x", 2, "mrege"),
        ("help merge", 0, "Usage"),
        ("merge list -o --strict", 2, "--output"),
        ("merge list --binary libstdc++ -o x", 2, "regular expression"),
        ("merge --weighted-input 0.000000001,list -o x", 1, "weight"),
        ("decode symdir/a -o x", 1, "--symdir"),
    ],
)
def test_the_message_names_the_mistake(arguments, status, words):
    result = etmprof(*arguments.split(), status=status)
    assert words in result.stdout + result.stderr


def test_threads_that_cannot_start_are_done_without():
    limits = ["prlimit", "--as=1000000000", "--stack=8388608"]
    run(*limits, ETMPROF, "decode", "scenario.data", "--symdir", "symdir", "-j256", "-o", "many")
    assert etmprof("dump", "many").stdout == etmprof("dump", "list").stdout


@pytest.mark.parametrize("control", ["\x1b", "\x9b", "\x85"])
def test_control_characters_in_a_path_are_escaped(control):
    scenario = running(f"a{control}31m")
    scenario.chunk(SYNC + calls(1, 1))
    result = etmprof("dump", scenario.write(), encoding="utf-8")
    assert "31m" in result.stdout and control not in result.stdout + result.stderr


@pytest.mark.parametrize("lost, is_warning", [(1, False), (50, True)])
@pytest.mark.parametrize("flags", [(), ("--binary", "^/a")])
def test_a_large_loss_is_a_warning_whatever_its_cause(lost, is_warning, flags):
    scenario = running("a", "/anon")
    scenario.chunk(SYNC + calls(100, 1) + calls(lost, 2))
    messages = etmprof("decode", scenario.write(), *flags, "-o", "list").stderr.splitlines()
    (line,) = (line for line in messages if "no_file" in line)
    assert ("warning" in line) == is_warning
