"""Merges a fleet's uploads into one branch list for each build, on Apache Spark.

    spark-submit merge_fleet.py UPLOADS... --output FOLDER [--symdir DIR]

Spark lists, schedules, shuffles and retries; the etmprof program decodes and merges. Each partition
of the uploads is merged into a list for each build. Those are shuffled by build and merged again.
docs/fleets.md has the rest.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import reduce
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Iterable, Iterator
from urllib.parse import unquote

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

Upload = tuple[str, bytes]  # Its URL and content.
Keyed = tuple[str, bytes]  # A build's key and a branch list, or STATS and etmprof's --stats.
LEDGER, STATS = "ledger", "stats"
TOTALS = ("inputs", "duplicate_inputs", "recordings", "trace_bytes")

# Hadoop's default for local files keeps checksums beside them, and fails on a ':' in a name. YARN
# and S3A cast to that default, so these are only for our own local paths, and bypass the JVM's
# cache of file systems.
PLAIN_FILES = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}


@dataclass
class Etmprof:
    """The steps that run on executors. Each works in a temporary folder of its own."""

    program: str
    read_flags: list[str]
    final_flags: list[str]

    def run(self, *arguments: object) -> str:
        command = [self.program, *map(str, arguments), "-j1"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise RuntimeError(f"{self.program} gave {result.returncode}: {result.stderr[-2000:]}")
        return result.stdout

    def digests(self, uploads: Iterable[Upload]) -> Iterator[tuple[str, str]]:
        """Each input's digest, with the URL of its upload."""
        with TemporaryDirectory() as work:
            urls = save(uploads, Path(work))
            for line in self.run("dump", "--digests", work).splitlines() if urls else []:
                digest, name = line.split(" ", 1)
                yield digest, locate(name, Path(work), urls)[0]

    def merge_uploads(self, uploads: Iterable[Upload], owners: dict[str, str]) -> Iterator[Keyed]:
        """`owners` names, for each input that several uploads have, the one in which it counts."""
        with TemporaryDirectory() as work:
            inputs, lists, stats, skip = (Path(work, n) for n in ("in", "out", "stats", "skip"))
            urls = save(uploads, inputs)
            if not urls:
                return
            flags = [*self.read_flags, f"--stats={stats}"]
            mine = set(urls)
            if others := [digest for digest, owner in owners.items() if owner not in mine]:
                skip.write_text("\n".join(others))
                flags.append(f"--skip-digests={skip}")
            self.run("merge", inputs, "--partial", *flags, "-o", f"{lists}/")

            report = json.loads(stats.read_text())
            for row in report["skipped"]:
                row["input"] = "".join(locate(row["input"], inputs, urls))
            yield STATS, json.dumps({key: report[key] for key in (*TOTALS, "skipped")}).encode()
            for path in lists.iterdir():
                yield path.stem.rsplit("-", 1)[-1], path.read_bytes()

    def merge_builds(self, parts: Iterable[Keyed]) -> Iterator[tuple[str, bytes]]:
        """Gives each build's file, by name. Parts may be identical, and all count."""
        with TemporaryDirectory() as work:
            for number, (key, part) in enumerate(parts):
                Path(work, key).mkdir(exist_ok=True)
                Path(work, key, str(number)).write_bytes(part)
            for build in sorted(Path(work).iterdir()):
                out, flags = Path(work, ".out", build.name), ["--keep-duplicates", "--strict"]
                self.run("merge", build, "--partial", *flags, *self.final_flags, "-o", f"{out}/")
                (path,) = out.glob("*-*.blist")
                # One merge more puts the ledger, which --partial keeps apart, back in.
                self.run("merge", out, "--partial", *flags, "-o", out / ".whole")
                yield path.name, (out / ".whole").read_bytes()


def save(uploads: Iterable[Upload], folder: Path) -> list[str]:
    """Writes each upload under its number, so that nothing in its name can matter."""
    folder.mkdir(exist_ok=True)
    urls: list[str] = []
    for url, content in uploads:
        if not url.endswith("/usage_setting.txt"):  # From an unpacked report of profcollectd.
            (folder / str(len(urls))).write_bytes(content)
            urls.append(url)
    return urls


def locate(name: str, folder: Path, urls: list[str]) -> tuple[str, str]:
    """For etmprof's name of a saved input: its upload's URL, and its place in that archive."""
    number, *member = re.split("(!/)", name.removeprefix(f"{folder}/"), maxsplit=1)
    return urls[int(number)], "".join(member)


def is_local(spark: SparkSession, url: str) -> bool:
    """A URL with no scheme is in the cluster's default file system."""
    context: Any = spark.sparkContext
    hadoop = context._jvm.org.apache.hadoop.fs
    default = hadoop.FileSystem.getDefaultUri(context._jsc.hadoopConfiguration())
    return bool((hadoop.Path(url).toUri().getScheme() or default.getScheme()) == "file")


def read_uploads(spark: SparkSession, urls: list[str]) -> DataFrame:
    """A row for each file. Local ones are read apart, so that no other gets their settings."""
    local: list[str] = []
    remote: list[str] = []
    for url in urls:
        (local if is_local(spark, url) else remote).append(url)
    tables = [
        spark.read.load(group, "binaryFile", recursiveFileLookup=True, **settings)
        for group, settings in ((local, PLAIN_FILES), (remote, {}))
        if group
    ]
    return reduce(lambda a, b: a.union(b), tables)


def empty_uploads(spark: SparkSession, files: DataFrame) -> list[str]:
    """Spark lists empty files, but gives no rows for them."""
    context: Any = spark.sparkContext
    # One string crosses from Java in one call, where a list takes a call for each name.
    strings = context._jvm.org.apache.hadoop.util.StringUtils
    listed = strings.join("\n", files._jdf.inputFiles()).splitlines()
    # The listing's URLs are escaped, and those of rows are not.
    urls = context.parallelize(listed).map(lambda url: unquote(url).replace(":///", ":/", 1))
    return list(urls.subtract(files.select("path").rdd.map(itemgetter(0))).collect())


class Output:
    """A folder in any of Hadoop's file systems, which appears whole or not at all."""

    def __init__(self, spark: SparkSession, url: str) -> None:
        context: Any = spark.sparkContext
        self.path_of = context._jvm.org.apache.hadoop.fs.Path
        self.final = self.path_of(url)
        settings = context._jvm.org.apache.hadoop.conf.Configuration(
            context._jsc.hadoopConfiguration()
        )
        if is_local(spark, url):
            for name, value in PLAIN_FILES.items():
                settings.set(name, value)
        self.files = self.final.getFileSystem(settings)
        if self.files.exists(self.final):
            sys.exit(
                f"error: {url} exists. Choose a new --output, and give its lists/ as an input."
            )
        self.draft = self.path_of(self.final.getParent(), f"_{self.final.getName()}.draft")
        self.files.delete(self.draft, True)

    def write(self, name: str, blocks: Iterable[bytes]) -> None:
        stream = self.files.create(self.path_of(self.draft, name))
        for block in blocks:
            stream.write(block)
        stream.close()

    def commit(self) -> None:
        if not self.files.rename(self.draft, self.final):
            sys.exit(f"error: {self.draft} cannot be renamed to {self.final}. Move it there.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("uploads", nargs="+", help="files, folders or globs, in any file system")
    parser.add_argument("-o", "--output", required=True, help="a folder that does not exist yet")
    parser.add_argument("--etmprof", default="etmprof", help="the program, on each executor")
    parser.add_argument("--partitions", type=int, help="how many tasks merge the builds")
    for flag in ("--symdir", "--binary", "--build-id", "--trim"):
        parser.add_argument(flag, action="append", default=[], help="as for etmprof merge")
    for flag in ("--normalize", "--keep-duplicates", "--strict"):
        parser.add_argument(flag, action="store_true", help="as for etmprof merge")
    return parser.parse_args()


def etmprof_for(options: argparse.Namespace) -> Etmprof:
    # Executors start in other folders. A path that is not here is one that --files gives them.
    def anywhere(path: str) -> str:
        return os.path.abspath(path) if os.path.exists(path) else path

    flags = [f"--symdir={anywhere(path)}" for path in options.symdir]
    flags += [f"--binary={pattern}" for pattern in options.binary]
    flags += [f"--build-id={start}" for start in options.build_id]
    flags += ["--normalize"] * options.normalize + ["--keep-duplicates"] * options.keep_duplicates
    program = anywhere(options.etmprof) if "/" in options.etmprof else options.etmprof
    return Etmprof(program, flags, [f"--trim={share}" for share in options.trim])


def main() -> None:
    options = parse_arguments()
    etmprof = etmprof_for(options)
    spark = SparkSession.builder.appName("etmprof merge").getOrCreate()
    output = Output(spark, options.output)
    files = read_uploads(spark, options.uploads)
    uploads = files.rdd.map(lambda row: (row.path, bytes(row.content)))

    owners: dict[str, str] = {}
    if not options.keep_duplicates:
        holders = uploads.mapPartitions(etmprof.digests).mapValues(lambda url: (url, False))
        first = holders.reduceByKey(lambda a, b: (min(a[0], b[0]), True))
        owners = first.filter(lambda row: row[1][1]).mapValues(lambda v: v[0]).collectAsMap()
    shared = spark.sparkContext.broadcast(owners)
    parts = uploads.mapPartitions(lambda rows: etmprof.merge_uploads(rows, shared.value))
    parts.persist(StorageLevel.DISK_ONLY)

    builds = sorted(set(parts.keys().distinct().collect()) - {LEDGER, STATS})
    reports = parts.filter(lambda row: row[0] == STATS).values().map(json.loads).collect()
    rejected = [row for report in reports for row in report["skipped"]]
    rejected += [{"input": url, "cause": "empty"} for url in empty_uploads(spark, files)]
    rejected.sort(key=itemgetter("input"))
    totals = {key: sum(report[key] for report in reports) for key in TOTALS}
    totals["skipped_inputs"] = len(rejected)
    if not builds or (options.strict and rejected):
        for row in rejected[:20]:
            print(f"warning: skipped {row['input']!r}: {row['cause']}.", file=sys.stderr)
        cause = "--strict allows no skipped input" if builds else "no input has any trace"
        sys.exit(f"error: {cause}. Check the uploads, and any warnings above.")

    # As with `etmprof merge -o DIR/`, the first build's list gets the ledger.
    home = builds[0]
    lists = (
        parts.filter(lambda row: row[0] != STATS)
        .map(lambda row: (home if row[0] == LEDGER else row[0], row[1]))
        .partitionBy(options.partitions or min(len(builds), 1000))
        .mapPartitions(etmprof.merge_builds)
        .persist(StorageLevel.DISK_ONLY)
    )
    lists.count()  # Merges them side by side. The driver then takes a partition at a time.
    for name, content in lists.toLocalIterator():
        output.write(f"lists/{name}", [content])
    output.write("rejected.jsonl", (f"{json.dumps(row)}\n".encode() for row in rejected))
    output.write("stats.json", [json.dumps(totals | {"builds": len(builds)}, indent=2).encode()])
    output.commit()
    print(
        f"Merged {totals['inputs']} inputs into {len(builds)} lists in {options.output}; "
        f"rejected {len(rejected)}, and {totals['duplicate_inputs']} were duplicates."
    )


if __name__ == "__main__":
    main()
