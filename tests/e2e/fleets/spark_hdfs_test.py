"""The Spark job on two workers, with uploads and outputs in HDFS, gives what QEMU ran."""

import json
import shutil
from pathlib import Path

import pytest

from counts import read_truth
from spark_cluster import WORKERS, Hdfs, Spark
from tools import ETMPROF, autofdo
from uploads import NEW, OLD, device, report

# No task starts before both workers have an executor, and none waits for a particular one.
BOTH_WORKERS = ("cores.max=2", "scheduler.minRegisteredResourcesRatio=1", "locality.wait=0")

# An executor runs in a folder under its worker's.
WITNESS = """#!/bin/sh
touch ran
exec {etmprof} "$@"
"""


@pytest.fixture
def hdfs():
    hdfs = Hdfs()
    with hdfs.serving():
        yield hdfs


@pytest.fixture
def submit(monkeypatch):
    Path("witness").write_text(WITNESS.format(etmprof=ETMPROF))
    Path("witness").chmod(0o755)
    flags = ["--symdir", "builds", "--binary", "app", "--etmprof", "./witness"]
    spark = Spark(monkeypatch)
    with spark.cluster() as master:
        yield lambda *arguments, settings=(): spark.submit(
            master, *arguments, *flags, settings=BOTH_WORKERS + settings
        )


def assert_counts(folder, truths):
    """`truths` has, for each build id, those of the uploads that must count."""
    assert sorted(path.name for path in folder.iterdir()) == [
        "lists",
        "rejected.jsonl",
        "stats.json",
        "warnings.txt",
    ]
    assert len(list(folder.glob("lists/*"))) == len(truths)
    for build_id, files in truths.items():
        (path,) = folder.glob(f"lists/*-{build_id}*")
        assert autofdo(path) == read_truth(*files)


def rejected(folder):
    lines = (folder / "rejected.jsonl").read_text().splitlines()
    return [json.loads(line)["input"] for line in lines]


def test_two_days_of_a_fleet(hdfs, submit):
    truths = {
        OLD: [device(f"d{number}", 100 + number, OLD) for number in (0, 1)],
        NEW: [device(f"d{number}", 5000 + number) for number in (2, 3, 4)],
    }
    Path("monday/later").mkdir(parents=True)
    for name, copy in ("d0", "a b%20,c"), ("d1", "one"), ("d1", "later/one"), ("d2.data", "raw"):
        shutil.copy(name, f"monday/{copy}")
    assert Path("monday/raw").stat().st_size > 2048
    Path("monday/cut").write_bytes(Path("d3").read_bytes()[:100])
    Path("monday/empty 100%25").touch()
    Path("junk").write_text("junk")
    report("monday/later/report.zip", "d0", "junk", "d3", "d4")
    hdfs.shell("-moveFromLocal", "monday", "/monday")
    assert not Path("monday").exists()

    submit(f"{hdfs.url}/monday", "-o", f"{hdfs.url}/merged/monday")
    assert all(list(Path(worker).glob("*/*/ran")) for worker in WORKERS)

    # As on a Hadoop cluster, a bare path is now in HDFS. No name there can have a ':'.
    late = device("d5", 77)
    Path("tuesday").mkdir()
    shutil.copy("d5", "tuesday/12:00")
    shutil.copy("d1", "tuesday/again")
    Path("tuesday/empty").touch()
    local = f"file:{Path.cwd()}/tuesday"
    default = (f"hadoop.fs.defaultFS={hdfs.url}",)
    submit("/merged/mon*/lists", local, "-o", "/merged/tuesday", settings=default)

    hdfs.shell("-get", "/merged", "merged")
    monday, tuesday = sorted(Path("merged").iterdir())  # And no draft.
    assert_counts(monday, truths)
    totals = json.loads((monday / "stats.json").read_text())
    assert (totals["inputs"], totals["duplicate_inputs"], totals["skipped_inputs"]) == (5, 2, 3)
    assert rejected(monday) == [
        f"{hdfs.url}/monday/{name}"
        for name in ("cut", "empty 100%25", "later/report.zip!/20260101-000001_periodic.data")
    ]
    # Monday's lists hold d1 already.
    assert_counts(tuesday, {OLD: truths[OLD], NEW: [*truths[NEW], late]})
    assert rejected(tuesday) == [f"{local}/empty"]
