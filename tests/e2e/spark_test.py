"""The Spark job gives the bytes of one `etmprof merge`, in local mode and on a real cluster."""

import json
import re
import shutil
from pathlib import Path

import pytest

from spark_cluster import JOB, Spark
from tools import ETMPROF, etmprof
from uploads import NEW, OLD, device, report


@pytest.fixture
def spark(monkeypatch):
    return Spark(monkeypatch)


@pytest.fixture
def uploads():
    for number in range(5):
        device(f"d{number}", 100 + number, OLD if number < 2 else NEW, *["--stacks"] * (number % 2))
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


def assert_same_as_one_merge(*arguments):
    etmprof("merge", *arguments, "-o", "one/", "--stats", "one.json")
    lists = {path.name: path.read_bytes() for path in Path("out/lists").iterdir()}
    assert lists == {path.name: path.read_bytes() for path in Path("one").iterdir()}
    for name in lists:
        stacks = etmprof(
            "profile", f"out/lists/{name}", "--symdir=builds", "--format=folded", "-o-"
        )
        assert ";main;Step(int) " in stacks.stdout and "[unknown];Step(int) " in stacks.stdout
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
    spark.submit("local[2]", *options, "-o", "out", "--etmprof", ETMPROF)
    assert assert_same_as_one_merge(*options)["inputs"] == 7


def test_no_good_input_is_a_failure_and_leaves_nothing(spark):
    Path("junk").write_text("junk")
    result = spark.submit("local", "junk", "-o", "out", "--etmprof", ETMPROF, status=1)
    assert "no input has any trace" in result.stdout + result.stderr and not Path("out").exists()


# YARN's client calls getLocal to stage files, and S3A takes its buffers from a LocalDirAllocator.
JOB_THEN_HADOOP = """
import runpy
from pyspark import SparkContext

runpy.run_path("{job}", run_name="__main__")
context = SparkContext.getOrCreate()
hadoop, settings = context._jvm.org.apache.hadoop.fs, context._jsc.hadoopConfiguration()
hadoop.FileSystem.getLocal(settings)
settings.set("buffers", "buffers")
hadoop.LocalDirAllocator("buffers").createTmpFileForWrite("block", 1, settings)
"""


def test_the_local_file_system_stays_as_yarn_and_s3a_need_it(spark):
    device("upload", 100)
    Path("job.py").write_text(JOB_THEN_HADOOP.format(job=JOB))
    flags = ["--keep-duplicates", "--etmprof", ETMPROF]
    spark.submit("local", "upload", "-o", "out", *flags, job=Path("job.py"))
    assert Path("buffers").is_dir() and not list(Path("out").rglob("*.crc"))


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


def test_a_cluster_that_loses_an_executor(spark, uploads):
    Path("marks").mkdir()
    Path("saboteur").write_text(SABOTEUR.format(marks=Path.cwd() / "marks", etmprof=ETMPROF))
    Path("saboteur").chmod(0o755)
    with spark.cluster() as master:
        result = spark.submit(master, *uploads, "-o", "out", "--etmprof", "./saboteur")
    assert re.search(r"Lost executor \d", result.stderr)
    found = assert_same_as_one_merge(*uploads)
    assert (found["inputs"], found["duplicate_inputs"], found["skipped_inputs"]) == (5, 2, 3)
