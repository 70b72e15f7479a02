"""Merges a fleet's uploads into one branch list for each build, on Apache Spark.

    spark-submit merge_fleet.py [EARLIER_LISTS] UPLOADS... --output FOLDER [--symdir DIR]

Spark lists, schedules, shuffles and retries; the etmprof program decodes and merges. Each partition
of the uploads is merged into one list. Those are merged in groups, added to the earlier lists, and
split by build. docs/spark.md has the rest.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from operator import itemgetter
from pathlib import Path
from posixpath import basename, dirname
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, Callable, Iterable, Iterator, TypeVar
from urllib.parse import unquote

from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession

T = TypeVar("T")
File = tuple[str, bytes]  # Its URL and content.

LIST_OF_BUILD = re.compile(r".*-(x?[0-9a-f]{8,})\.blist")  # As `-o DIR/` names it.
LIST_MAGIC = b"ETMBLIST"
VISIBLE_LIST = re.compile(r"/[^./][^/]*\.blist$")
MOST_RECORDINGS_IN_EACH_LIST = 256  # Past this, only one of a folder's lists names them.
REPORTS = ("stats.json", "rejected.jsonl", "warnings.txt")
FAILED = "etmprof failed: "  # Marks our message within Spark's stack traces.

# Hadoop's default for local files keeps checksums beside them, and fails on a ':' in a name. YARN
# and S3A cast to that default, so these are only for our own local paths, and bypass the JVM's
# cache of file systems.
PLAIN_FILES = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}


def in_folder_order(url: str) -> list[str]:
    """The order in which etmprof reads a folder, which decides which of two copies counts."""
    return url.split("/")


# ---- On the executors ----


@dataclass
class Report:
    """What became of the inputs."""

    inputs: int = 0
    duplicates: int = 0
    rejected: list[dict[str, str]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)

    def add(self, other: "Report") -> None:
        self.inputs += other.inputs
        self.duplicates += other.duplicates
        self.rejected += other.rejected
        self.passed_over += other.passed_over
        self.warnings |= other.warnings

    def reject(self, url: str, cause: str) -> None:
        self.rejected.append({"input": url, "cause": cause})
        self.warnings.add(f"skipped {url}: {cause}.")


@dataclass
class Known:
    """What a partition must leave out."""

    earlier: list[File]  # The earlier lists as one, if there are any.
    to_skip: list[File]
    owners: dict[str, str]  # For each input that several uploads have, the one in which it counts.


@dataclass
class Part:
    """What a partition of the uploads gives."""

    new: bytes
    rest: list[bytes]  # Of recordings that the earlier lists hold in part.
    report: Report


class Workspace:
    """A task's temporary folder, in which etmprof runs. What it says of a file gets the URL."""

    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.urls: dict[str, str] = {}  # By the path of the saved file.
        self.saved = re.compile(re.escape(str(folder)) + r"/\w+/\d{9}(?:\.blist)?")
        self.report = Report()

    def save(self, name: str, files: Iterable[File]) -> list[Path]:
        """Writes each file under a number, so that nothing in its name can matter."""
        folder = self.folder / name
        folder.mkdir()
        drafts = []
        for number, (url, content) in enumerate(files):
            drafts.append((url, folder / f"draft{number}"))
            drafts[-1][1].write_bytes(content)
        paths = []
        for number, (url, draft) in enumerate(sorted(drafts, key=lambda d: in_folder_order(d[0]))):
            # A folder's lists find each other by the extension.
            paths.append(draft.rename(folder / f"{number:09}{'.blist' * url.endswith('.blist')}"))
            self.urls[str(paths[-1])] = url
        return paths

    def with_urls(self, text: str) -> str:
        return self.saved.sub(lambda path: self.urls.get(path[0], path[0]), text)

    def run(self, *arguments: object) -> str:
        command = [self.program, *map(str, arguments), "-j1"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        lines = self.with_urls(result.stderr).splitlines()
        if result.returncode:
            said = [line for line in lines if line.startswith(("warning: ", "error: "))][-20:]
            if result.returncode != 1:
                said = [*lines[-20:], f"error: {self.program} gave status {result.returncode}."]
            raise RuntimeError(FAILED + json.dumps("\n".join(said)))
        self.report.warnings |= {line[9:] for line in lines if line.startswith("warning: ")}
        return result.stdout

    def recordings(self, files: list[Path]) -> set[str]:
        """The ids of those that the branch lists among the files hold."""
        lists = [path for path in files if path.read_bytes().startswith(LIST_MAGIC)]
        lines = self.run("dump", "--recordings", *lists).splitlines() if lists else []
        return {line.split(" ", 1)[0] for line in lines}

    def skipping(self, digests: Iterable[str]) -> list[str]:
        """The flags that leave these inputs or recordings out."""
        if not (text := "\n".join(digests)):
            return []
        with NamedTemporaryFile("w", dir=self.folder, delete=False) as file:
            file.write(text)
        return [f"--skip-digests={file.name}"]

    def merge(self, *arguments: object) -> dict[str, Any]:
        """Gives its --stats."""
        stats = self.folder / "stats.json"
        self.run("merge", *arguments, f"--stats={stats}")
        return dict(json.loads(stats.read_text()))

    def merge_inputs(self, *arguments: object) -> bytes:
        """For the user's own files, which the report counts."""
        stats = self.merge(*arguments, "--partial", "-o", self.folder / "sum")
        rejected = [{k: self.with_urls(text) for k, text in r.items()} for r in stats["skipped"]]
        hidden = [self.with_urls(name) for name in stats["passed_over"]]
        # The driver says that once, for all partitions.
        self.report.warnings = {w for w in self.report.warnings if not w.startswith("passed over ")}
        self.report.add(Report(stats["inputs"], stats["duplicate_inputs"], rejected, hidden))
        return (self.folder / "sum").read_bytes()


@dataclass
class Etmprof:
    """The steps that run on executors."""

    program: str
    keeps_duplicates: bool
    binary_flags: list[str]  # For those that resolve.
    filter_flags: list[str]
    upload_flags: list[str]
    trim_flags: list[str]

    @property
    def sum_flags(self) -> list[str]:
        return ["--keep-duplicates"] * self.keeps_duplicates

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        with TemporaryDirectory() as folder:
            yield Workspace(self.program, Path(folder))

    def are_lists_of_builds(self, files: list[File]) -> bool:
        """Whether the first sound one is named after its build. If none is sound, history may be at
        stake, so they are."""
        with self.workspace() as work:
            for path in work.save("in", files):
                stats = work.merge(path, "--partial", "-o", os.devnull)
                if stats["binaries"]:
                    key = key_of(work.urls[str(path)])
                    ids = {binary["build_id"] for binary in stats["binaries"]}
                    return ids == {"" if key.startswith("x") else key}
        return True

    def merge_earlier(self, files: list[File]) -> tuple[bytes, Report]:
        with self.workspace() as work:
            work.save("in", files)
            return work.merge_inputs(work.folder / "in", "--hermetic", *self.sum_flags), work.report

    def identify(self, uploads: Iterable[File]) -> Iterator[tuple[str, tuple[str, list[str]]]]:
        """Each input's digest, with the URL of its upload and the ids of its recordings."""
        with self.workspace() as work:
            if not work.save("in", uploads):
                return
            ids = defaultdict(list)
            for line in work.run("dump", "--recordings", work.folder / "in").splitlines():
                recording, name = line.split(" ", 1)
                ids[name].append(recording)
            for line in work.run("dump", "--digests", work.folder / "in").splitlines():
                digest, name = line.split(" ", 1)
                yield digest, (work.urls[name.split("!/")[0]], ids[name])

    def join_lists(self, files: list[File]) -> list[File]:
        """Makes one of the branch lists among them, so that each task reads their memory once."""
        lists = [file for file in files if file[1].startswith(LIST_MAGIC)]
        if not lists:
            return files
        with self.workspace() as work:
            work.save("in", lists)
            one = work.merge_inputs(work.folder / "in", "--hermetic", "--keep-duplicates")
        return [("--skip-digests", one), *(f for f in files if not f[1].startswith(LIST_MAGIC))]

    def merge_uploads(self, uploads: Iterable[File], known: Known) -> Iterator[Part]:
        with self.workspace() as work:
            if not work.save("in", uploads):
                return
            mine = set(work.urls.values())
            copies = [digest for digest, owner in known.owners.items() if owner not in mine]
            earlier, to_skip = work.save("earlier", known.earlier), work.save("skip", known.to_skip)
            arguments = [work.folder / "in", *self.sum_flags, *self.binary_flags]
            arguments += [*self.filter_flags, *self.upload_flags, *work.skipping(copies)]
            arguments += [f"--skip-digests={path}" for path in earlier + to_skip]
            new = work.merge_inputs(*arguments)

            # The lists may hold only some binaries of a recording. Its others must stay apart from
            # the new recordings, or the two lists would overlap in part.
            has_skipped = (earlier or to_skip) and not self.keeps_duplicates
            added = work.recordings([work.folder / "sum"]) if has_skipped else set()
            skipped = added & work.recordings(to_skip) if added else set()
            late = (added & work.recordings(earlier)) - skipped if added else set()
            rest = []
            if late:
                rest.append(work.merge_inputs(*arguments, *work.skipping(added - late)))
            if late or skipped:
                work.report = Report()
                new = work.merge_inputs(*arguments, *work.skipping(late | skipped))
            if skipped:
                work.report.warnings.add(
                    "a recording that --skip-digests holds in part is left out whole."
                )
            yield Part(new, rest, work.report)

    def merge_parts(self, parts: Iterable[bytes]) -> Iterator[bytes]:
        with self.workspace() as work:
            if work.save("in", (("a partition's list", part) for part in parts)):
                yield work.merge_inputs(work.folder / "in", "--hermetic", *self.sum_flags)

    def finish(
        self, parts: Iterable[bytes], earlier: list[File]
    ) -> Iterator[tuple[list[File], dict[str, Any], Report]]:
        """Gives the lists by name, and their totals."""
        with self.workspace() as work:
            whole, lists = work.folder / "all.blist", work.folder / "lists"
            inputs = work.save("in", (("a partition's list", part) for part in parts))
            # The earlier lists are a rolling list, which a filter prunes only if it is alone.
            flags = [*self.sum_flags, *self.binary_flags, "--partial"]
            flags += self.filter_flags if inputs else []
            if earlier:
                whole.write_bytes(earlier[0][1])
                inputs.append(whole)
            stats = work.merge(*inputs, *flags, "-o", whole)
            if stats["skipped"]:
                raise RuntimeError(f"a list of the job's own is damaged: {stats['skipped'][0]}")
            flags = self.trim_flags if stats["binaries"] else ["--partial"]
            stats = work.merge(whole, "--hermetic", *flags, "-o", f"{lists}/")
            yield [(p.name, p.read_bytes()) for p in lists.glob("*.blist")], stats, work.report


# ---- Files, from the driver ----


class Hadoop:
    """Any of its file systems. A URL with no scheme is in the cluster's default one."""

    def __init__(self, spark: SparkSession) -> None:
        context: Any = spark.sparkContext
        self.java, self.settings = context._jvm, context._jsc.hadoopConfiguration()
        self.api = self.java.org.apache.hadoop
        self.path = self.api.fs.Path
        self.default_scheme = self.api.fs.FileSystem.getDefaultUri(self.settings).getScheme()
        plain = self.api.conf.Configuration(self.settings)
        for name, value in PLAIN_FILES.items():
            plain.set(name, value)
        self.local = self.path("file:/").getFileSystem(plain)

    def is_local(self, url: str) -> bool:
        return bool((self.path(url).toUri().getScheme() or self.default_scheme) == "file")

    def system(self, url: str) -> Any:
        return self.local if self.is_local(url) else self.path(url).getFileSystem(self.settings)

    def strings(self, array: Any) -> list[str]:
        """One string crosses from Java in one call, where an array takes a call for each."""
        text: str = self.java.scala.Predef.genericWrapArray(array).mkString("\0")
        return text.split("\0") if text else []

    def matches(self, pattern: str) -> list[str]:
        files, path = self.system(pattern), self.path(pattern)
        if not re.search(r"[*?\[{\\]", pattern):  # Hadoop's globs fail on a ':'.
            found = [files.makeQualified(path).toString()] if files.exists(path) else []
        else:
            statuses = files.globStatus(path)
            found = self.strings(self.api.fs.FileUtil.stat2Paths(statuses)) if statuses else []
        if not found:
            sys.exit(f"error: {pattern} does not exist. Check the path.")
        return found

    def exists(self, url: str) -> bool:
        return bool(self.system(url).exists(self.path(url)))

    def is_folder(self, url: str) -> bool:
        return bool(self.system(url).isDirectory(self.path(url)))

    def children(self, url: str) -> list[str]:
        statuses = self.system(url).listStatus(self.path(url))
        return self.strings(self.api.fs.FileUtil.stat2Paths(statuses))

    def read(self, url: str) -> File:
        stream = self.system(url).open(self.path(url))
        content = bytes(self.java.org.apache.commons.io.IOUtils.toByteArray(stream))
        stream.close()
        return url, content

    def lists_in(self, patterns: list[str]) -> list[str]:
        """The files that are named, and the branch lists in the folders that are."""
        urls = []
        for url in (url for pattern in patterns for url in self.matches(pattern)):
            if not self.is_folder(url):
                urls.append(url)
            elif lists := list(filter(VISIBLE_LIST.search, self.children(url))):
                urls += lists
            else:
                sys.exit(f"error: {url} has no branch list. Check the path.")
        return urls


class Listing:
    """The files under the arguments, and what Spark would leave out of them without a word."""

    def __init__(self, spark: SparkSession, hadoop: Hadoop, arguments: list[str]) -> None:
        self.spark, self.hadoop = spark, hadoop
        self.roots = [hadoop.matches(argument) for argument in arguments]
        # Local files are read apart, so that no others get their settings.
        groups = defaultdict(list)
        for argument in arguments:
            groups[hadoop.is_local(argument)].append(argument)
        tables = [
            spark.read.load(
                group, "binaryFile", recursiveFileLookup=True, **(PLAIN_FILES if is_local else {})
            )
            for is_local, group in groups.items()
        ]
        self.table: Any = reduce(lambda a, b: a.union(b), tables)
        # The listing's URLs are escaped, and those of rows are not. Parquet's summaries are listed,
        # but not read.
        self.files = {
            unquote(url).replace(":///", ":/", 1)
            for url in hadoop.strings(self.table._jdf.inputFiles())
            if not basename(url).startswith(("_metadata", "_common_metadata"))
        }

    def passed_over(self) -> list[str]:
        roots = {url for urls in self.roots for url in urls}
        names, unlisted = set(), list(roots - self.files)
        while unlisted:
            url = unlisted.pop()
            is_hidden = url not in roots and re.fullmatch(r"\..*|_[^=]*", basename(url))
            if not is_hidden and self.hadoop.is_folder(url):
                unlisted += set(self.hadoop.children(url)) - self.files - roots
            elif not basename(url).startswith(".etmprof-"):  # Its locks and drafts.
                names.add(url)
        return list(names)

    def uploads(self, others: set[str], report: Report) -> "RDD[File]":
        """All but `others`, and those that Spark cannot read, which are rejected."""
        marks = (re.fullmatch(r"(.*)/(snapshot\.ini|kcore_dir/kcore)", url) for url in self.files)
        folders = tuple(sorted({f"{mark[1]}/" for mark in marks if mark}))
        for folder in folders:
            report.reject(folder[:-1], "Spark reads no snapshot or --kcore folder. Decode it first")

        def is_upload(url: str) -> bool:
            is_report_mark = url.endswith("/usage_setting.txt")  # From profcollectd, unpacked.
            return not (url in others or url.startswith(folders) or is_report_mark)

        most = int(self.spark.conf.get("spark.sql.sources.binaryFile.maxLength") or 0)
        sizes = dict(self.table.select("path", "length").toLocalIterator())
        for url in filter(is_upload, self.files):
            if not sizes.get(url):  # Spark gives no row for it.
                report.reject(url, "empty")
            elif sizes[url] > most:
                report.reject(url, f"passes Spark's limit of {most} bytes. Decode it first")
        rows = self.table.filter(self.table["length"] <= most).rdd
        files: RDD[File] = rows.map(lambda row: (row.path, bytes(row.content)))
        return files.filter(lambda file: is_upload(file[0]))


class Output:
    """A folder that appears whole or not at all."""

    def __init__(self, hadoop: Hadoop, url: str) -> None:
        self.hadoop, self.url = hadoop, url
        self.files = hadoop.system(url)
        self.final = self.files.makeQualified(hadoop.path(url))
        self.draft = hadoop.path(self.final.getParent(), f"_{self.final.getName()}.draft")
        self.require_new()
        self.files.delete(self.draft, True)

    def require_new(self) -> None:
        if self.files.exists(self.final):
            sys.exit(
                f"error: {self.url} exists. Choose a new --output, and give its lists/ as an input."
            )

    def write(self, name: str, content: bytes) -> None:
        stream = self.files.create(self.hadoop.path(self.draft, name))
        stream.write(content)
        if stream.hasCapability("hsync"):
            stream.hsync()
        stream.close()

    def sync_folder(self, path: Any) -> None:
        if self.hadoop.is_local(self.url):
            descriptor = os.open(path.toUri().getPath(), os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    def commit(self) -> None:
        self.sync_folder(self.hadoop.path(self.draft, "lists"))
        self.sync_folder(self.draft)
        self.require_new()  # Hadoop would move the draft into it.
        if not self.files.rename(self.draft, self.final):
            sys.exit(f"error: {self.draft} cannot be renamed to {self.final}. Move it there.")
        self.sync_folder(self.final.getParent())


# ---- The job ----


def on_executor(spark: SparkSession, step: Callable[[Any], T], argument: object) -> T:
    """The driver need not have etmprof."""
    results: list[T] = spark.sparkContext.parallelize([argument], 1).map(step).collect()
    return results[0]


def key_of(url: str) -> str:
    name = LIST_OF_BUILD.fullmatch(basename(url))
    return name[1] if name else ""


def find_earlier_lists(listing: Listing, etmprof: Etmprof) -> set[str]:
    """The lists that this job or `merge -o DIR/` wrote. Uploads may be branch lists too."""
    hadoop, earlier = listing.hadoop, set()
    by_folder = defaultdict(list)
    for url in listing.files:
        by_folder[dirname(url)].append(url)

    for folder in {*by_folder, *(url for urls in listing.roots for url in urls)}:
        reports = (f"{dirname(folder)}/{name}" for name in REPORTS[:2])
        if basename(folder) == "lists" and all(map(hadoop.exists, reports)):
            require_every_list(hadoop, folder)
            earlier |= {url for url in by_folder[folder] if url.endswith(".blist")}

    # An argument that matches many folders is taken for one a device.
    named = [{dirname(url) if url in listing.files else url for url in u} for u in listing.roots]
    for folder in {folder for folders in named if len(folders) == 1 for folder in folders}:
        lists = sorted(url for url in by_folder[folder] if key_of(url) and url not in earlier)
        if lists and len(set(map(key_of, lists))) == len(lists):
            sample = [hadoop.read(url) for url in lists[:8]]
            if on_executor(listing.spark, etmprof.are_lists_of_builds, sample):
                earlier |= set(lists)
    return earlier


def require_every_list(hadoop: Hadoop, folder: str) -> None:
    url, stats = hadoop.read(f"{dirname(folder)}/stats.json")
    found = len(list(filter(VISIBLE_LIST.search, hadoop.children(folder))))
    written = re.search(rb'"builds": (\d+)', stats)
    if written and found < int(written[1]):
        sys.exit(
            f"error: {folder} has {found} of the {int(written[1])} lists that {url} counts. "
            "Restore the rest or, to go on without them, give the folder with --earlier."
        )


def find_duplicates(
    uploads: "RDD[File]", files: set[str], etmprof: Etmprof
) -> tuple[dict[str, str], dict[str, str]]:
    """Gives the owner of each input that has copies, by digest, and a group for each upload that
    must be merged with others, by URL.

    Inputs with different bytes can share a recording: it and its list, or lists of its parts. Only
    etmprof can tell what each adds, so those go to one task."""

    def first(a: Any, b: Any) -> Any:
        return min(a[0], b[0], key=lambda copy: in_folder_order(copy[0])), True

    copies = uploads.mapPartitions(etmprof.identify).mapValues(lambda copy: (copy, False))
    inputs = copies.reduceByKey(first).persist(StorageLevel.DISK_ONLY)
    owners = inputs.filter(lambda row: row[1][1]).mapValues(lambda v: v[0][0]).collectAsMap()

    owned = inputs.map(lambda row: row[1][0])
    holders = owned.flatMap(lambda copy: ((one, copy[0]) for one in copy[1])).groupByKey()
    links = holders.map(lambda row: sorted(set(row[1]))).filter(lambda u: len(u) > 1).collect()
    large = owned.filter(lambda c: len(c[1]) > MOST_RECORDINGS_IN_EACH_LIST and bool(key_of(c[0])))
    for folder in set(map(dirname, large.keys().collect())):
        links.append([url for url in files if dirname(url) == folder and key_of(url)])
    return owners, connected(links)


def connected(links: list[list[str]]) -> dict[str, str]:
    """For each name, one that stands for all that it is linked to, however indirectly."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while parents.setdefault(name, name) != name:
            parents[name] = parents[parents[name]]
            name = parents[name]
        return name

    for names in links:
        for name in names:
            parents[root(name)] = root(names[0])
    return {name: root(name) for name in parents}


def gather(uploads: "RDD[File]", groups: dict[str, str]) -> "RDD[File]":
    """Moves each group's uploads into one partition, and leaves the others where they are."""
    if not groups:
        return uploads
    shared = uploads.context.broadcast(groups)
    moved = uploads.filter(lambda file: file[0] in shared.value).keyBy(lambda f: shared.value[f[0]])
    partitions = min(len(set(groups.values())), uploads.getNumPartitions())
    others = uploads.filter(lambda file: file[0] not in shared.value)
    return others.union(moved.partitionBy(partitions).values())


def spread(lists: "RDD[bytes]", tasks: int) -> "RDD[bytes]":
    """repartition() deals in batches, which leaves most tasks idle when rows are few."""
    keyed = lists.mapPartitionsWithIndex(lambda number, rows: ((number, row) for row in rows))
    return keyed.partitionBy(tasks).values()


def merge(
    spark: SparkSession, hadoop: Hadoop, options: argparse.Namespace, report: Report
) -> tuple[list[File], dict[str, Any]]:
    etmprof, context = etmprof_for(options), spark.sparkContext
    listing = Listing(spark, hadoop, options.uploads)
    report.passed_over += listing.passed_over()
    earlier_urls = find_earlier_lists(listing, etmprof) | set(hadoop.lists_in(options.earlier))
    reports = {f"{dirname(dirname(url))}/{name}" for url in earlier_urls for name in REPORTS}
    uploads = listing.uploads(earlier_urls | reports, report)
    if options.strict and report.rejected:
        sys.exit("error: --strict allows no skipped input. See the warnings above.")

    known = Known([], [], {})
    if files := [hadoop.read(url) for url in hadoop.lists_in(options.skip_digests)]:
        known.to_skip = on_executor(spark, etmprof.join_lists, files)
    if files := [hadoop.read(url) for url in earlier_urls]:
        print("Earlier lists are in", ", ".join(sorted({dirname(url) for url in earlier_urls})))
        earlier, its_report = on_executor(spark, etmprof.merge_earlier, files)
        known.earlier = [("the earlier lists", earlier)]
        report.add(its_report)
        if options.trim:
            report.warnings.add("--trim cuts the earlier lists too. Keep an untrimmed sum.")
    if not options.keep_duplicates:
        known.owners, groups = find_duplicates(uploads, listing.files, etmprof)
        uploads = gather(uploads, groups)

    shared = context.broadcast(vars(known))  # Plain pickle would not find the class.
    parts = uploads.mapPartitions(lambda files: etmprof.merge_uploads(files, Known(**shared.value)))
    parts.persist(StorageLevel.DISK_ONLY)
    its_reports = parts.map(lambda part: part.report).collect()
    for its_report in its_reports:
        report.add(its_report)
    if not its_reports and not known.earlier:
        return [], {}

    tasks = options.partitions or math.isqrt(len(its_reports)) or 1
    sums = spread(parts.map(lambda part: part.new), tasks).mapPartitions(etmprof.merge_parts)
    rest = parts.flatMap(lambda part: part.rest) if known.earlier else context.emptyRDD()
    last = spread(sums.union(rest), 1).mapPartitions(
        lambda lists: etmprof.finish(lists, shared.value["earlier"])
    )
    ((lists, totals, its_report),) = last.collect()
    report.add(its_report)
    return lists, totals


def print_warnings(report: Report) -> list[str]:
    """Gives them all."""
    most_printed = 100
    warnings = sorted(report.warnings)
    if names := sorted(report.passed_over):
        more = f" and {len(names) - 1} more" * (len(names) > 1)
        advice = "a name that starts with '.' or '_' is hidden. To read one, rename it."
        warnings.append(f"passed over {names[0]}{more}: {advice}")
    # Those about one upload may be many, and must not crowd out the rest.
    warnings.sort(key=lambda warning: bool(re.match(r"(skipped )?\w+:/", warning)))
    for warning in warnings[:most_printed]:
        print(f"warning: {warning}", file=sys.stderr)
    if len(warnings) > most_printed:
        print(f"warning: and {len(warnings) - most_printed} more.", file=sys.stderr)
    return warnings


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("uploads", nargs="+", help="files, folders or globs, in any file system")
    parser.add_argument("-o", "--output", required=True, help="a folder that does not exist yet")
    parser.add_argument("--earlier", action="append", default=[], help="a list to add them to")
    parser.add_argument("--etmprof", default="etmprof", help="the program, on each executor")
    parser.add_argument("--partitions", type=int, help="how many tasks merge the partitions' lists")
    for flag in ("--symdir", "--binary", "--build-id", "--trim", "--skip-digests"):
        parser.add_argument(flag, action="append", default=[], help="as for etmprof merge")
    for flag in ("--normalize", "--keep-duplicates", "--strict"):
        parser.add_argument(flag, action="store_true", help="as for etmprof merge")
    options = parser.parse_args()
    if options.partitions is not None and options.partitions < 1:
        parser.error("--partitions must be at least 1")
    return options


def etmprof_for(options: argparse.Namespace) -> Etmprof:
    # Executors start in other folders. A path that is not here is one that --files gives them.
    def anywhere(path: str) -> str:
        return os.path.abspath(path) if os.path.exists(path) else path

    flags = [f"--symdir={anywhere(path)}" for path in options.symdir]
    filters = [f"--binary={pattern}" for pattern in options.binary]
    filters += [f"--build-id={start}" for start in options.build_id]
    return Etmprof(
        program=anywhere(options.etmprof) if "/" in options.etmprof else options.etmprof,
        keeps_duplicates=options.keep_duplicates,
        binary_flags=flags + ["--strict"] * options.strict,
        filter_flags=filters,
        upload_flags=["--normalize"] * options.normalize,
        trim_flags=[f"--trim={share}" for share in options.trim],
    )


def main() -> None:
    options = parse_arguments()
    spark = SparkSession.builder.appName("etmprof merge").getOrCreate()
    hadoop, report = Hadoop(spark), Report()
    output = Output(hadoop, options.output)
    try:
        lists, totals = merge(spark, hadoop, options, report)
    except Exception as error:
        if said := re.search(f'RuntimeError: {FAILED}(".*")', str(error)):
            sys.exit(json.loads(said[1]))
        raise
    finally:
        warnings = print_warnings(report)

    # A day that is run again has nothing new, and that is no failure.
    has_trace = bool(totals.get("binaries"))
    if not has_trace and not (options.skip_digests and report.duplicates and not report.inputs):
        sys.exit("error: no input has any trace. Check the uploads, and any warnings above.")
    del totals["skipped"]
    totals |= {
        "inputs": report.inputs,
        "skipped_inputs": len(report.rejected),
        "duplicate_inputs": report.duplicates,
        "passed_over": sorted(report.passed_over),
        "builds": len(lists) if has_trace else 0,
    }
    rejected = sorted(report.rejected, key=itemgetter("input"))
    for name, content in lists:
        output.write(f"lists/{name}", content)
    output.write("rejected.jsonl", "".join(f"{json.dumps(row)}\n" for row in rejected).encode())
    output.write("warnings.txt", "".join(f"{warning}\n" for warning in warnings).encode())
    output.write("stats.json", json.dumps(totals, indent=2).encode())
    output.commit()
    print(
        f"Merged {report.inputs} inputs into {totals['builds']} lists in {options.output}; "
        f"rejected {len(rejected)}, and {report.duplicates} were duplicates."
    )


if __name__ == "__main__":
    main()
