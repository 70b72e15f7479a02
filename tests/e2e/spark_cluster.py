"""Real Spark and HDFS servers on loopback, with their logs and data in the current folder."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from tools import ROOT, from_conda_forge, run

JOB = ROOT / "fleet/merge_fleet.py"
WORKERS = ("w1", "w2")

# Runs the job once for each list of arguments in runs.json, and leaves each one's outcome there.
SEVERAL_RUNS = """
import contextlib, io, json, pathlib, runpy, sys, traceback

runs, outcomes = pathlib.Path("runs.json"), []
for sys.argv[1:] in json.loads(runs.read_text()):
    error = ""
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        try:
            runpy.run_path("{job}", run_name="__main__")
        except SystemExit as exit:
            error = str(exit.code)
        except Exception:
            error = traceback.format_exc()
    outcomes.append([error, stderr.getvalue()])
runs.write_text(json.dumps(outcomes))
"""

# Small partitions, so that duplicates land in different ones.
SETTINGS = (
    "ui.enabled=false",
    "sql.files.maxPartitionBytes=4096",
    "sql.files.openCostInBytes=2048",
)

# These JVMs are too short-lived for the optimising compiler to pay.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

LOG_TO_CONSOLE = """
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def server(name: str, sign: str, *command: object) -> Iterator[None]:
    """Starts it, waits for `sign` in NAME.log, and ends it on the way out."""
    log, words = Path(f"{name}.log"), [str(word) for word in command]
    with log.open("w") as file, subprocess.Popen(words, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 180
            while sign not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            process.terminate()  # A worker then ends its executors.


class Spark:
    def __init__(self, monkeypatch: pytest.MonkeyPatch) -> None:
        prefix = from_conda_forge("ETMPROF_SPARK", "bin/spark-submit").parent.parent
        home = next(prefix.glob("lib/python3.*/site-packages/pyspark"))
        self.bin = home / "bin"
        for name, value in {
            "SPARK_HOME": home,
            "JAVA_HOME": prefix / "lib/jvm",
            "JAVA_TOOL_OPTIONS": " ".join(QUICK_START),
            "PYSPARK_PYTHON": prefix / "bin/python",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_LOCAL_DIRS": Path.cwd(),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        }.items():
            monkeypatch.setenv(name, str(value))

    def submit(
        self,
        master: str,
        *arguments: object,
        settings: tuple[str, ...] = (),
        job: Path = JOB,
        status: int = 0,
    ) -> subprocess.CompletedProcess[str]:
        flags = [word for one in SETTINGS + settings for word in ("--conf", f"spark.{one}")]
        command = [self.bin / "spark-submit", "--master", master, *flags, job, *arguments]
        return run(*command, status=status)

    def run_each(self, *runs: list[object], settings: tuple[str, ...] = ()) -> list[list[str]]:
        """Gives each run's error, if any, and its stderr. Spark starts only once."""
        Path("runs.json").write_text(json.dumps(runs, default=str))
        Path("runs.py").write_text(SEVERAL_RUNS.format(job=JOB))
        self.submit("local[2]", job=Path("runs.py"), settings=settings)
        return list(json.loads(Path("runs.json").read_text()))

    @contextmanager
    def cluster(self) -> Iterator[str]:
        """A standalone master and two workers. Gives the master's URL."""
        port = free_port()
        url = f"spark://127.0.0.1:{port}"
        with ExitStack() as stack:

            def start(role: str, name: str, sign: str, *flags: object) -> None:
                program = [self.bin / "spark-class", f"org.apache.spark.deploy.{role}"]
                where = ["--host", "127.0.0.1", "--webui-port", 0]
                stack.enter_context(server(name, sign, *program, *where, *flags))

            start("master.Master", "master", "I have been elected", "--port", port)
            for name in WORKERS:
                flags = ["--cores", 1, "--memory", "1g", "--work-dir", Path.cwd() / name, url]
                start("worker.Worker", name, "Successfully registered", *flags)
            yield url


class Hdfs:
    """Hadoop 2.7's NameNode and DataNode. conda-forge has no Hadoop, but PySpark 2.4 has them among
    its jars, where PySpark 4 has only the client."""

    def __init__(self) -> None:
        java = from_conda_forge("ETMPROF_HDFS", "bin/java")
        jars = next(java.parent.parent.rglob("hadoop-hdfs-2.*.jar")).parent
        home = Path("hdfs").absolute()
        # The servers do not start without folders for their status pages, which the jars lack.
        for name in ("hdfs", "datanode", "static"):
            (home / "webapps" / name).mkdir(parents=True)
        (home / "log4j.properties").write_text(LOG_TO_CONSOLE)
        self.url = f"hdfs://127.0.0.1:{free_port()}"
        self.java = [java, *QUICK_START, f"-Djava.io.tmpdir={home}", "-cp", f"{home}:{jars}/*"]
        settings = {
            "fs.defaultFS": self.url,
            "hadoop.tmp.dir": home,
            "dfs.namenode.http-address": "127.0.0.1:0",
            "dfs.datanode.address": "127.0.0.1:0",
            "dfs.datanode.ipc.address": "127.0.0.1:0",
            "dfs.datanode.http.address": "127.0.0.1:0",
            "dfs.datanode.hostname": "localhost",
            "dfs.webhdfs.enabled": "false",
            "dfs.replication": 1,
            # Small blocks, so that a recording has several.
            "dfs.namenode.fs-limits.min-block-size": 0,
            "dfs.blocksize": 1024,
        }
        rows = "".join(
            f"<property><name>{name}</name><value>{value}</value></property>"
            for name, value in settings.items()
        )
        (home / "core-site.xml").write_text(f"<configuration>{rows}</configuration>")
        # Read last, so that HDFS's own defaults do not override them.
        (home / "hdfs-site.xml").symlink_to("core-site.xml")

    def command(self, program: str) -> list[object]:
        return [*self.java, f"org.apache.hadoop.{program}"]

    def shell(self, *arguments: object) -> str:
        """As `hadoop fs ARGUMENTS...`."""
        return run(*self.command("fs.FsShell"), *arguments).stdout

    @contextmanager
    def serving(self) -> Iterator[None]:
        names = self.command("hdfs.server.namenode.NameNode")
        blocks = self.command("hdfs.server.datanode.DataNode")
        run(*names, "-format")
        with server("namenode", "NameNode RPC up", *names):
            with server("datanode", "Successfully sent block report", *blocks):
                yield
