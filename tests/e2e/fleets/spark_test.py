"""The Spark job gives the bytes of one `etmprof merge`, in local mode and on a real cluster."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from counts import read_truth
from spark_cluster import JOB, Spark
from tools import ETMPROF, autofdo, etmprof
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
    assert lists == {path.name: path.read_bytes() for path in Path("one").glob("*.blist")}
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


def folder(name, *files):
    Path(name).mkdir(parents=True)
    for file in files:
        shutil.copy(file, name)


def totals(output):
    return json.loads(Path(output, "stats.json").read_text())


def counts(lists, build_id):
    return autofdo(lists, "--build-id", build_id)


JOB_FLAGS = ["--etmprof", ETMPROF, "--symdir", "builds", "--binary", "app"]

# One upload a partition would be slow, and all in one would test nothing.
FEW_PARTITIONS = ("sql.files.maxPartitionBytes=3000000", "sql.files.openCostInBytes=1000000")


def test_each_recording_counts_once(spark):
    old, a, b, c = device("old", 10, OLD), device("a", 20), device("b", 30), device("c", 9000)
    cut = Path("c.data").read_bytes()
    Path("half").write_bytes(cut[: len(cut) * 2 // 3])
    folder("monday", "old", "a.data", "half")
    # A recording, its list, a list that holds that, and the two parts of another list.
    folder("tuesday", "a", "b", "b.data", "c.data", "old.data")
    d, e, f = device("d", 40, OLD), device("e", 50), device("f", 60)
    etmprof("merge", "b", "f", "-o", "tuesday/sum")
    etmprof("merge", "d", "e", "-o", "tuesday/parts/")
    etmprof("merge", "old", "a", "-o", "rolling/")
    shutil.copytree("rolling", "by-build")
    folder("new", "a.data", "b.data")
    # Names like those of a folder of lists, but not after their builds.
    folder("named")
    shutil.copy("a", f"named/device-{'a' * 16}.blist")
    Path(f"named/device-{'0' * 16}.blist").write_text("junk")

    # A list of both builds, of which the earlier lists have one.
    etmprof("merge", "d", "e", "--build-id", OLD, "-o", "first-part/")
    etmprof("merge", "d", "e", "-o", "both")

    runs = [
        ["first-part", "both", "f", "-o", "completed"],
        ["monday", "-o", "1"],
        ["1/lists", "tuesday", "-o", "2", "--partitions", "2"],
        ["by-build", "named", "--normalize", "-o", "history"],
        ["new", "--skip-digests", "by-build", "-o", "day"],
        ["new", "--skip-digests", "by-build", "--skip-digests", "b", "-o", "again"],
    ]
    outcomes = spark.run_each(*(run + JOB_FLAGS for run in runs), settings=FEW_PARTITIONS)
    assert [error for error, _ in outcomes] == [""] * len(runs)

    assert totals("1")["lost"]["cut_recording"] == 1
    assert counts("2/lists", OLD) == read_truth(old, d)
    assert counts("2/lists", NEW) == read_truth(a, b, c, e, f)
    assert totals("2")["recordings"] == 7 and "cut_recording" not in totals("2")["lost"]
    etmprof("merge", "monday", "tuesday", *JOB_FLAGS[2:], "-o", "one/")
    for path in Path("one").glob("*.blist"):
        for view in ([], ["--recordings"]):
            dumps = [etmprof("dump", *view, each).stdout for each in (path, f"2/lists/{path.name}")]
            assert dumps[0].replace("one/", "2/lists/") == dumps[1] != ""

    assert counts("completed/lists", OLD) == read_truth(d)
    assert counts("completed/lists", NEW) == read_truth(e, f)

    assert counts("history/lists", NEW) == read_truth(a)
    assert (totals("history")["duplicate_inputs"], totals("history")["skipped_inputs"]) == (1, 1)

    assert autofdo("day/lists") == read_truth(b) and totals("again")["builds"] == 0
    etmprof("merge", "rolling/", "day/lists", "--strict", "--symdir=builds", "-o", "rolling/")
    etmprof("merge", "--weighted-input=0.5,rolling/", "again/lists", "-o", "rolling/")
    assert counts("rolling", NEW) == read_truth(a, b)


def test_trouble_is_reported_and_a_failure_leaves_nothing(spark):
    device("old", 10, OLD), device("a", 20), device("b", 30), device("c", 40)
    Path("junk").write_text("junk")
    etmprof("merge", "old", "a", "-o", "damaged/")
    shutil.copytree("damaged", "lacking/lists")
    damaged = Path(f"damaged/app-{OLD}.blist")
    damaged.write_bytes(b"")
    Path(f"lacking/lists/app-{OLD}.blist").unlink()
    Path("lacking/stats.json").write_text('{"builds": 2}')
    Path("lacking/rejected.jsonl").touch()
    etmprof("merge", "a", "b", "-o", "ab")
    etmprof("merge", "b", "c", "-o", "bc")
    Path("builds", OLD).unlink()
    Path("app").unlink()
    folder("uploads", "old.data", "a", "junk")
    folder("uploads/snapshot", "junk")
    folder("uploads/deep/_folder", "b")
    for name in ("snapshot/snapshot.ini", "_b", "deep/.b"):
        shutil.copy("b", f"uploads/{name}")
    with zipfile.ZipFile("uploads/zip", "w") as archive:
        archive.write("a", "a")
        archive.write("b", ".b")
    Path("uploads/large").write_bytes(bytes(100_001))

    here = f"file:{Path.cwd()}"
    failures = {
        "no input has any trace": ["junk"],
        f"{here}/{damaged}: ": ["damaged", "b"],
        f"{here}/junk: ": ["--earlier", "junk", "b"],
        "has 1 of the 2 lists": ["lacking/lists", "b"],
        "absent/lists does not exist": ["absent/lists", "b"],
        "1 of its 2 recordings": ["ab", "bc"],
        "--strict allows no missing binary": ["old.data", "--strict"],
    }
    runs = [["uploads", "-o", "out"], *([*run, "-o", "no"] for run in failures.values())]
    settings = (*FEW_PARTITIONS, "sql.sources.binaryFile.maxLength=100000")
    (error, stderr), *outcomes = spark.run_each(*(r + JOB_FLAGS for r in runs), settings=settings)
    for expected, (message, _) in zip(failures, outcomes, strict=True):
        assert expected in message.splitlines()[-1]
    assert not error and not Path("no").exists() and not Path("_no.draft").exists()

    warnings = Path("out/warnings.txt").read_text().splitlines()
    assert stderr.splitlines() == [f"warning: {warning}" for warning in warnings]
    assert OLD in stderr and f"passed over {here}/uploads/_b and 3 more" in stderr
    for name in ("junk", "large", "snapshot"):
        assert f"skipped {here}/uploads/{name}: " in stderr
    found = totals("out")
    hidden = ("_b", "deep/.b", "deep/_folder", "zip!/.b")
    assert found["passed_over"] == [f"{here}/uploads/{name}" for name in hidden]
    assert (found["inputs"], found["duplicate_inputs"], found["skipped_inputs"]) == (2, 1, 3)
    assert found["unresolved_paths"] and found["is_estimate"] is False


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
