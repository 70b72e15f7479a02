"""The Spark job gives the bytes of one `etmprof merge`, in local mode and on a real cluster."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tools import ETMPROF, ROOT, etmprof, from_conda_forge, run
from uploads import OLD, device, report

# Small partitions, so that duplicates land in different ones.
SETTINGS = "ui.enabled=false sql.files.maxPartitionBytes=4096 sql.files.openCostInBytes=2048"


@pytest.fixture
def spark(monkeypatch):
    prefix = from_conda_forge("ETMPROF_SPARK", "bin/spark-submit").parent.parent
    home = next(prefix.glob("lib/python3.*/site-packages/pyspark"))
    for name, value in {
        "SPARK_HOME": home,
        "JAVA_HOME": prefix / "lib/jvm",
        "PYSPARK_PYTHON": prefix / "bin/python",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_DIRS": Path.cwd(),
    }.items():
        monkeypatch.setenv(name, str(value))
    return home / "bin"


@pytest.fixture
def uploads():
    for number in range(5):
        device(f"d{number}", 100 + number, *[OLD] * (number < 2))
    Path("up loads/later").mkdir(parents=True)
    for name, copy in (
        ("d0", "a b%20,c:d"),
        ("d1", "one"),
        ("d1", "later/one"),
        ("d2.data", "raw"),
    ):
        shutil.copy(name, f"up loads/{copy}")
    Path("up loads/cut").write_bytes(Path("d3").read_bytes()[:100])
    Path("up loads/empty 100%25").touch()
    Path("junk").write_text("junk")
    report("up loads/later/report.zip", "d0", "junk", "d3", "d4")
    return ["up loads", "--symdir", "builds", "--binary", "app"]


def submit(spark, master, *arguments, status=0):
    settings = [word for one in SETTINGS.split() for word in ("--conf", f"spark.{one}")]
    job = [ROOT / "fleet/merge_fleet.py", "--output", "out", *arguments]
    return run(spark / "spark-submit", "--master", master, *settings, *job, status=status)


def assert_same_as_one_merge(*arguments):
    etmprof("merge", *arguments, "-o", "one/", "--stats", "one.json")
    lists = {path.name: path.read_bytes() for path in Path("out/lists").iterdir()}
    assert lists == {path.name: path.read_bytes() for path in Path("one").iterdir()}
    expected, found = (
        json.loads(Path(name).read_text()) for name in ("one.json", "out/stats.json")
    )
    assert found.pop("builds") == len(lists) == 2 and found.items() <= expected.items()
    rejected = [json.loads(line) for line in Path("out/rejected.jsonl").read_text().splitlines()]
    here = f"file:{Path.cwd()}/"
    for row, known in zip(rejected, expected["skipped"], strict=True):
        assert row["input"] == here + known["input"] and known["cause"].startswith(row["cause"])
    return found


def test_local_mode_with_the_options_of_merge(spark, uploads):
    options = [*uploads, "--normalize", "--keep-duplicates", "--trim", "0.95"]
    submit(spark, "local[2]", *options, "--etmprof", ETMPROF)
    assert assert_same_as_one_merge(*options)["inputs"] == 7


def test_no_good_input_is_a_failure_and_leaves_nothing(spark):
    Path("junk").write_text("junk")
    result = submit(spark, "local", "junk", "--etmprof", ETMPROF, status=1)
    assert "no input has any trace" in result.stdout + result.stderr and not Path("out").exists()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(spark):
    """A standalone master and two workers, on loopback."""
    port = free_port()
    url = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(role, name, sign, *flags):
            command = [spark / "spark-class", f"org.apache.spark.deploy.{role}", *map(str, flags)]
            log = stack.enter_context(open(f"{name}.log", "w"))
            options = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
            process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | options)
            stack.enter_context(process)
            stack.callback(process.terminate)
            while sign not in Path(f"{name}.log").read_text():
                assert process.poll() is None, Path(f"{name}.log").read_text()
                time.sleep(0.1)

        where = ["--host", "127.0.0.1", "--webui-port", 0]
        start("master.Master", "master", "I have been elected", *where, "--port", port)
        for name in ("w1", "w2"):
            flags = ["--cores", 1, "--memory", "1g", "--work-dir", Path.cwd() / name, url]
            start("worker.Worker", name, "Successfully registered", *where, *flags)
        yield url


# The third merge kills the executor that started it, which by then holds results.
SABOTEUR = """#!/bin/bash
if [[ $1 == merge ]] && ! mkdir {marks}/1 && ! mkdir {marks}/2 && mkdir {marks}/3; then
  pid=$PPID
  until grep -qa CoarseGrainedExecutorBackend /proc/$pid/cmdline; do
    pid=$(awk '$1 == "PPid:" {{ print $2 }}' /proc/$pid/status)
    ((pid > 1)) || exit 1
  done
  kill -KILL $pid
fi 2>/dev/null
exec {etmprof} "$@"
"""


def test_a_cluster_that_loses_an_executor(spark, uploads, cluster):
    Path("marks").mkdir()
    Path("saboteur").write_text(SABOTEUR.format(marks=Path.cwd() / "marks", etmprof=ETMPROF))
    Path("saboteur").chmod(0o755)
    result = submit(spark, cluster, *uploads, "--etmprof", "./saboteur")
    assert re.search(r"Lost executor \d", result.stderr)
    found = assert_same_as_one_merge(*uploads)
    assert (found["inputs"], found["duplicate_inputs"], found["skipped_inputs"]) == (5, 2, 3)
