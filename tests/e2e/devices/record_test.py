"""`record`, with stand-in recorders that replay simulated trace: here, over adb, and over a real
sshd on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import spe
from counts import read_truth
from devices import ETM, HELP, etr_board, path_with_programs, program, stand_in, stand_in_adb
from devices import spe_server
from perfdata import AUX, AUXTRACE, PerfData
from tools import ETMPROF, PUBLIC, autofdo, etmprof, fails, need, run

AWKWARD = ["./my app", "it's", "$HOME `id`; echo", "", "*", "-o", "a\nb", '"\\']


def wait_for(is_done):
    while not is_done():
        os.sched_yield()


@pytest.fixture
def sshd():
    here, server_program = Path.cwd(), os.environ.get("ETMPROF_SSHD")
    if not server_program:
        pytest.skip("it needs the sshd that ./dev test unpacks")
    # The server gets a table of users of its own.
    users = {"tester": os.getuid(), "sshd": 65534}
    Path("passwd").write_text(
        "".join(f"{n}:*:{id}:{os.getgid()}::{here}:/bin/sh\n" for n, id in users.items())
    )
    own_users = {
        "LD_PRELOAD": "libnss_wrapper.so",
        "NSS_WRAPPER_PASSWD": f"{here}/passwd",
        "NSS_WRAPPER_GROUP": "/etc/group",
    }
    for key in ("host_key", "user_key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    Path("sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {here}/host_key\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {here}/user_key.pub\nSetEnv PATH={here}/bin:/usr/bin:/bin\n"
    )
    Path("ssh.conf").write_text(
        f"Host board\nHostName 127.0.0.1\nPort {port}\nUser tester\nBatchMode yes\n"
        f"IdentityFile {here}/user_key\nUserKnownHostsFile {here}/known\nStrictHostKeyChecking no\n"
    )
    program("ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {here}/ssh.conf "$@"\n')
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # It will not start as root without.
    command = [server_program, "-D", "-f", here / "sshd.conf", "-E", here / "sshd.log"]
    with subprocess.Popen(command, env=own_users) as process:
        try:
            wait_for(
                lambda: Path("sshd.log").exists() and "listening" in Path("sshd.log").read_text()
            )
            yield ["--ssh", "board"]
        finally:
            process.terminate()


@pytest.fixture
def device(trace_loop, monkeypatch):
    """Sets a recorder up. Gives the flags for its device, and the truth of what it replays."""

    def prepare(recorder):
        recording, truth = trace_loop(machine=("--dialect", recorder))
        data = PerfData.read(recording).as_pipe() if recorder == "perf" else recording.read_bytes()
        Path("replayed").write_bytes(data)
        stand_in(recorder)
        stand_in_adb()
        monkeypatch.setenv("PATH", path_with_programs())
        monkeypatch.setenv("TMPDIR", str(Path.cwd()))
        flags = ["--root", etr_board().root, "--recorder", recorder, "--symdir", "symdir"]
        return ["record", *flags], read_truth(truth)

    return prepare


@pytest.fixture(params=["local", "adb", "ssh"])
def reach(request):
    if request.param == "ssh":
        return request.getfixturevalue("sshd")
    return ["--adb"] * (request.param == "adb")


def arguments():
    return json.loads(Path("arguments.json").read_text())


@pytest.mark.parametrize("recorder", ["perf", "simpleperf"])
def test_a_command_keeps_its_words_and_leaves_a_list(device, reach, recorder):
    record, truth = device(recorder)
    etmprof(*record, *reach, "-o", "list", "--keep-raw", "my raw", "--", *AWKWARD)
    assert autofdo("list") == truth
    words = arguments()
    assert words[-len(AWKWARD) :] == AWKWARD
    assert Path("my raw").read_bytes() == Path("replayed").read_bytes()
    target = words[words.index("-o") + 1]
    assert target == "-" if recorder == "perf" else not Path(target).exists()


@pytest.mark.parametrize("recorder", ["perf", "simpleperf"])
def test_ctrl_c_keeps_what_was_recorded(device, reach, recorder):
    record, truth = device(recorder)
    Path("endless").touch()
    command = [ETMPROF, *record, *reach, "-a", "-o", "list", "--keep-raw", "raw"]
    with subprocess.Popen(command, start_new_session=True) as process:
        wait_for(Path("started").exists)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does: to every process of the job.
    assert process.returncode == 0 and autofdo("list") == truth


PERF_OPTIONS = "--kernel --user -p 7 --duration 1.5 --timestamps --cycles --strobe"
SIMPLEPERF_OPTIONS = "--kernel -a --duration 2 --flush-interval 20 --timestamps --cycles"


def test_a_server_with_no_etm_is_sampled_with_spe(device):
    device("perf")
    truth = spe.Run(Path("loop.truth"), Path("symdir"))
    Path("replayed").write_bytes(truth.recording(truth.sample(2000)).as_pipe())
    record = ["record", "--root", spe_server().drop("sys/bus/coresight").drop(ETM).root]
    assert "estimates" in etmprof(*record, "-o", "list", "--", "./loop").stderr
    assert autofdo("list", "--symdir=symdir") == autofdo("replayed", "--symdir=symdir")
    event = "arm_spe_0/branch_filter=1,load_filter=0,store_filter=0,"
    event += "event_filter=2,jitter=1,ts_enable=1/u"
    assert arguments()[1:5] == ["-e", event, "-c", "10007"]
    assert (
        "no stacks" in etmprof(*record, "--stacks", "-o", "other", "--", "./loop", status=1).stderr
    )


def test_the_options_of_perf(device):
    record, truth = device("perf")
    etmprof(*record, *PERF_OPTIONS.split(), "--recorder-arg=-m,16M", "--binary=loop", "-olist")
    assert " ".join(arguments()) == (
        "record -e cs_etm/@tmc_etr0,timestamp=1,cycacc=1,autofdo,name=trace/uk --control fd:5 "
        "--buildid-mmap -m,16M -p 7 -o - -- sleep 1.5"
    )
    assert autofdo("list") == {"/target/loop": truth["/target/loop"]}
    known = run("/usr/bin/perf", "record", "-h", status=129).stderr
    assert all(
        re.search(f" {flag}[ ,]", known) for flag in ("-e", "--buildid-mmap", "-p", "-a", "-o")
    )
    assert "does not compress" in fails(*record, "-a", "-z")
    stand_in("perf", "perf version 5.4")
    assert "no flush interval" in fails(*record, "-a", "--flush-interval", 5)


@pytest.mark.parametrize("target", [["-a"], []], ids=["system", "command"])
def test_the_real_perf_is_stopped_and_started(device, reach, target):
    """With a clock in place of the trace event, which is all that this machine has."""
    record, _ = device("perf")
    if subprocess.run(["/usr/bin/perf", "stat", "-a", "true"], capture_output=True).returncode:
        pytest.skip("this user may not open system-wide events")
    program(
        "perf",
        f"""#!/usr/bin/python3
import os, re, sys
words = [re.sub(r"cs_etm/.*(name=\\w+)/", r"cpu-clock/\\1/", word) for word in sys.argv]
if "-e" in words:
    os.dup2(os.open("{Path.cwd()}/said", os.O_WRONLY | os.O_CREAT), 2)
os.execv("/usr/bin/perf", words)
""",
    )
    thrice = f"until [ $(grep -c 'trace enabled' {Path.cwd()}/said) -ge 3 ]; do :; done"
    command = ["sh", "-c", f"echo its own words$(cat); {thrice}"]
    flags = [*target, "--keep-raw=raw", "-olist", "--", *command]
    error = etmprof(*record, *reach, *flags, status=1, input=" and input").stderr
    assert f"\nits own words{'' if reach else ' and input'}\n" in error
    assert "no trace event" in error and Path("raw").read_bytes().startswith(b"PERFILE2")
    said = re.findall(r"Event trace (\w+)", Path("said").read_text())
    assert said[:6] == ["disabled", "enabled"] * 3


@pytest.mark.parametrize("target", ["-a", "-p7", "./app"])
def test_every_sink_but_a_trbe_is_flushed_unasked(device, target):
    """Only etm_event_stop() in Linux's coresight-etm-perf.c takes an ETR's trace."""
    record, _ = device("perf")

    def is_flushed(*flags):
        etmprof(*record, "-olist", *flags, target)
        return "--control" in arguments()

    assert is_flushed() and not is_flushed("--flush-interval=0")
    Path("tree", ETM, "sinks/trbe0").touch()
    assert not is_flushed() and is_flushed("--flush-interval=50")


def test_timestamps_come_at_an_interval_where_the_kernel_has_one(device):
    """By Linux's Documentation/trace/coresight/coresight.rst, 11 is every 1,024 cycles."""
    record, _ = device("perf")
    Path("tree", ETM, "format/timestamp").write_text("config:4-7\n")
    assert "ts_source" in etmprof(*record, "-a", "--timestamps", "-olist").stderr
    assert ",timestamp=11," in arguments()[2]
    assert "ts_source" not in etmprof(*record, "-a", "-olist").stderr
    assert ",timestamp=0," in arguments()[2]


def test_snapshot_mode_saves_on_a_signal_and_at_the_end(device, reach):
    record, truth = device("perf")
    etmprof(*record, *reach, "-p7", "--recorder-arg=-S", "-olist")
    assert autofdo("list") == truth
    Path("endless").touch()
    command = [ETMPROF, *record, *reach, "-p7", "--recorder-arg=--snapshot=4096", "-olist"]
    with subprocess.Popen(command) as process:
        wait_for(Path("started").exists)
        process.send_signal(signal.SIGUSR2)
        wait_for(Path("snapshot").exists)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0 and "-Se4096" in arguments()


@pytest.mark.parametrize(
    "recorder, expected",
    [
        ("perf", ["--filter", "filter * @ /bin/a,filter * @ /lib/b.so"]),
        ("simpleperf", ["--addr-filter", "filter /bin/a,filter /lib/b.so"]),
    ],
)
def test_address_filters(device, recorder, expected):
    record, _ = device(recorder)
    etmprof(*record, "-p7", "--only=/bin/a", "--only=/lib/b.so", "-olist")
    assert arguments()[3:5] == expected
    assert "with -a" in fails(*record, "-a", "--only=/bin/a")
    assert "comma" in fails(*record, "-p7", "--only=/bin/a,stop 0")
    assert "only 4 address ranges" in fails(*record, "-p7", *["--only=/bin/a"] * 5)


def test_an_app_with_the_newest_simpleperf(device):
    record, truth = device("simpleperf")
    stand_in("simpleperf", HELP["simpleperf"].replace("--etm", "--aux"))
    flags = ["--adb", "--app=com.example", "-z", "--duration=3", "--flush-interval=50"]
    etmprof(*record, *flags, "-olist")
    assert " ".join(arguments()[:-2]) == (
        "record -e cs-etm:u --duration 3 --aux-flush-interval 50 -z --app com.example"
    )
    assert autofdo("list") == truth


def test_perfs_recording_is_kept_if_it_is_not_decoded(device, monkeypatch):
    record, truth = device("perf")
    Path("spare").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("spare").absolute()))
    assert "only for simpleperf" in fails(*record, "-a", "--exclude-perf")
    assert not Path("arguments.json").exists()
    etmprof(*record, "-a", "-olist")
    assert not list(Path("spare").iterdir())
    messages = etmprof(*record, "-a", "--binary=typo", "-olist", status=1).stderr
    (kept,) = Path("spare").absolute().iterdir()
    assert f"kept, as {kept}." in messages and autofdo(kept, "--symdir=symdir") == truth


def test_the_options_of_simpleperf(device):
    record, _ = device("simpleperf")
    etmprof(*record, *SIMPLEPERF_OPTIONS.split(), "-olist")
    assert " ".join(arguments()[:-1]) == (
        "record -e cs-etm:k --duration 2 --etm-flush-interval 20 --record-timestamp "
        "--record-cycles -a -o"
    )
    assert "cannot strobe" in fails(*record, "-a", "--strobe")


def test_simpleperf_itself_knows_those_options(device):
    record, _ = device("simpleperf")
    known = run(need(PUBLIC / "simpleperf"), "help", "record").stdout
    etmprof(*record, *SIMPLEPERF_OPTIONS.split(), "-olist")
    flags = [word for word in arguments() if word.startswith("-")]
    assert [flag for flag in flags if not re.search(f"^{flag} ", known, re.M)] == []


def test_a_dry_run_prints_commands_that_work(device):
    record, truth = device("simpleperf")
    script = etmprof(*record, "--adb", "--dry-run", "-o", "my list", "--", *AWKWARD).stdout
    assert not Path("arguments.json").exists()
    program("etmprof", f'#!/bin/sh\nexec {ETMPROF} "$@"\n')
    reading, writing = os.pipe()  # A terminal that stays open.
    run("sh", "-ec", script, stdin=reading)
    assert autofdo("my list", "--symdir", "symdir") == truth and arguments()[-1] == AWKWARD[-1]


def test_an_empty_recording_is_an_error_with_a_diagnosis(device):
    record, _ = device("perf")
    data = PerfData.read(Path("loop.data"))
    data.drop(AUX, AUXTRACE)
    Path("replayed").write_bytes(data.as_pipe())
    assert "the trace units wrote nothing" in fails(*record, "-a")
    assert "firmware" in etmprof(*record, "-a", "-ox", status=1).stderr
    Path("replayed").write_bytes(b"")
    assert "the recorder wrote nothing" in fails(*record, "-a")


def test_nothing_is_recorded_that_cannot_be_kept(device):
    record, truth = device("perf")
    assert "cannot be written" in etmprof(*record, "-a", "-o", "no/folder", status=1).stderr
    next(Path("tree").rglob("sinkid")).unlink()
    assert "not ready" in fails(*record, "-a")
    assert not Path("arguments.json").exists()
    etmprof(*record, "-a", "--force", "-o", "list")
    assert autofdo("list") == truth


def test_a_recording_that_is_not_decoded_is_not_removed(device):
    record, truth = device("simpleperf")
    messages = etmprof(*record, "-a", "--binary", "typo", "-o", "list", status=1).stderr
    kept = Path(re.search(r"stays on the device, as (.*)\.\n", messages)[1])
    assert autofdo(kept, "--symdir", "symdir") == truth
    kept.unlink()
    assert "of its own" in fails(*record, "-a", "--keep-raw", "./unwanted")


def test_a_duration_stops_a_command_under_perf(device):
    record, truth = device("perf")
    Path("endless").touch()
    etmprof(*record, "--duration", 1, "-o", "list", "--", "./app")
    assert autofdo("list") == truth
    Path("endless").unlink()
    assert "was not" in etmprof(*record, "-a", "-olist", "--keep-raw=/dev/full", status=1).stderr
