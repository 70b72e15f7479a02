"""Arm SPE. Every recording here is simulated, from what QEMU ran."""

import json
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

import perfdata
import spe
from perfdata import AUX, AUXTRACE, ITRACE_START, MMAP2, Record
from tools import CLANG, FLOWS, ROOT, TRACEGEN, build, capture, encode, etmprof, fails, merged
from tools import run, stats

OWN = ["--binary", "workload"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run(TRACEGEN, "encode", "-o", folder / "run", "--symdir", folder / "symdir", FLOWS[0])
    return folder, spe.Run(folder / "run.truth", folder / "symdir")


@pytest.fixture
def truth(traced):
    Path("symdir").symlink_to(traced[0] / "symdir")
    Path("etm.data").symlink_to(traced[0] / "run.data")
    return traced[1]


def written(data, name="spe.data"):
    return data.write(Path(name))


def estimate(*inputs):
    return etmprof("profile", *inputs, "--symdir=symdir", *OWN, "--format=autofdo", "-o-").stdout


def report(*arguments):
    return json.loads(etmprof("report", *arguments, "--symdir=symdir", "--json").stdout)


def with_records(truth, packets):
    data = truth.recording(truth.sample(1))
    (buffer,), (notice,) = data.of_type(AUXTRACE), data.of_type(AUX)
    buffer.trace = b"".join(packets)
    buffer.put(0, "Q", len(buffer.trace))
    notice.put(8, "Q", len(buffer.trace))
    return data


def plain_records(truth, samples, **fields):
    return [
        spe.record(
            truth.runtime(source),
            truth.runtime(target),
            spe.RETIRED | spe.NOT_TAKEN * (not is_taken),
            **fields,
        )
        for source, target, is_taken in samples
    ]


def as_perf_reads(recording):
    """Each record's address, target, and whether it retired and was taken."""
    text = run("perf", "report", "-D", "-i", recording).stdout
    records = re.split(r"  PC 0x", text)[1:]
    return [
        (
            int(r.split()[0], 16),
            "".join(re.findall(r"  TGT 0x(\w+)", r)),
            " RETIRED" in r,
            "NOT-TAKEN" not in r,
        )
        for r in records
    ]


def as_we_read(recording):
    lines = etmprof("dump", "--packets", recording).stdout.splitlines()
    return [
        (int(match[1], 16), match[2] or "", "not retired" not in line, "not taken" not in line)
        for line in lines
        if (match := re.search(r" at (\w+)(?: to (\w+))?", line))
    ]


def first_header(truth, samples):
    data = truth.recording(samples)
    data.records[1] = spe.header(version=1)
    return data


def per_thread(truth, samples):
    data = with_records(truth, plain_records(truth, samples))
    data.of_type(AUXTRACE)[0].put(32, "i", -1)
    return data


def known_by_switches(truth, samples):
    data = with_records(truth, plain_records(truth, samples, time=1000))
    data.of_type(AUXTRACE)[0].put(28, "i", -1)
    switch = struct.pack("<IIIIQQQ", 0, 0, 77, 77, 500, 0, 1)
    data.records.insert(3, Record(15, switch))  # SWITCH_CPU_WIDE, into the thread.
    return data


FORMS = {
    "first header": first_header,
    "per thread": per_thread,
    "no context": known_by_switches,
    "no timestamps": lambda truth, s: with_records(truth, plain_records(truth, s, tid=77)),
    "previous targets": lambda truth, s: with_records(
        truth, plain_records(truth, s, tid=77, time=1000, previous=0x1234)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts_and_reads_as_in_perf(truth, form):
    samples = truth.sample(500)
    usual, other = written(truth.recording(samples)), written(FORMS[form](truth, samples), "other")
    assert estimate(other) == estimate(usual)
    for recording in usual, other:
        assert len(as_we_read(recording)) >= 500 and as_we_read(recording) == as_perf_reads(
            recording
        )


def test_only_retired_branches_count_in_a_file_or_a_pipe(truth):
    samples = truth.sample(9000)
    data = truth.recording(samples)
    own = truth.number_of("workload")
    touching = sum(own in (sample.source[0], sample.target[0]) for sample in samples)
    assert [b["samples"] for b in stats(written(data), *OWN)["binaries"]] == [touching]
    Path("pipe").write_bytes(data.as_pipe())
    assert estimate("pipe") == estimate("spe.data", "-j1") == estimate("spe.data", "-j4")


@pytest.mark.parametrize("size, most", [(100, 1), (3000, 1), (30_000, 0.6)])
def test_the_estimate_is_closer_to_the_truth_than_reading_forward(truth, size, most):
    samples = truth.sample(size)
    ours = truth.read_autofdo(estimate(written(truth.recording(samples))), "workload")
    forward = truth.read_forward(samples, "workload")
    assert truth.error(ours, "workload") <= most * truth.error(forward, "workload")
    assert ours.total() == pytest.approx(forward.total() * spe.INTERVAL, rel=0.3)


def test_lists_need_no_binary_and_merge_exactly(truth):
    samples = truth.sample(6000)
    for name, part in ("a", samples[:2500]), ("b", samples[2500:]), ("whole", samples):
        etmprof("decode", written(truth.recording(part), f"{name}.data"), "-o", name)
    assert merged("a", "b") == merged("b", "a")
    assert estimate("merged") == estimate("whole") == estimate("whole.data")
    assert Path("whole").stat().st_size < Path("whole.data").stat().st_size / 20


def test_strict_asks_for_a_binary_only_where_samples_need_it(truth):
    recording = written(truth.recording(truth.sample(300)))
    etmprof("decode", recording, "--strict", "-o", "without")
    etmprof("decode", recording, "--strict", "--symdir=symdir", "-o", "with")
    assert etmprof("dump", "without").stdout == etmprof("dump", "with").stdout
    for name in recording, "without":
        assert "not found" in fails("profile", name, "--strict", *OWN, "--format=autofdo")
        assert "not found" in etmprof("report", name, "--strict", status=1).stderr


def test_a_stored_list_of_version_4_opens():
    """It has two samples of one mispredicted branch, and one of another that was not taken."""
    text = etmprof("dump", ROOT / "tests/data/version4.blist").stdout
    assert "samples: 3" in text and re.search(rf"100.*200.*{2 * spe.INTERVAL}", text)
    assert re.search(rf"300.*304.*{spe.INTERVAL}", text)


FILTERS = {
    "event_filter": {"events": spe.RETIRED | spe.MISPREDICTED},
    "inv_event_filter": {"absent_events": spe.NOT_TAKEN},
    "min_latency": {"latency": 30},
    "branch_filter": {"config": spe.LOAD_FILTER},
}


@pytest.mark.parametrize("term", FILTERS)
def test_a_filter_that_spoils_frequencies_is_refused(truth, term):
    data = truth.recording(truth.sample(10))
    data.events = [(spe.attribute(**FILTERS[term]), data.events[0][1])]
    assert f"({term})" in fails("decode", written(data))
    data.events = [(spe.attribute(config=0, events=spe.RETIRED), data.events[0][1])]
    assert stats(written(data))["is_estimate"]


def of_two_pmus(truth, version, **second):
    """CPU 0 has 30 samples of one branch, and CPU 1 has 5, from an event whose id is 2."""
    records = plain_records(truth, truth.sample(1), tid=77)
    data = with_records(truth, records * 30)
    notice, buffer = with_records(truth, records * 5).of_type(AUX, AUXTRACE)
    notice.put(40, "QQ", 1, 2)
    buffer.put(24, "III", 1, 77, 1)
    data.records += [notice, buffer]
    data.records[1] = spe.header(version, cpus=2)
    data.events.append((spe.attribute(pmu=spe.PMU + 1, **second), struct.pack("<Q", 2)))
    return data


def branches_and_losses(data):
    found = report(written(data))
    return found["paths"], {loss["cause"]: loss["count"] for loss in found["losses"]}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("named_by", [AUX, ITRACE_START, None])
def test_each_pmu_has_its_own_interval(truth, version, named_by):
    data = of_two_pmus(truth, version, config=spe.BRANCH_FILTER, interval=65536)
    if named_by == ITRACE_START:  # As in snapshot mode, which has no AUX records.
        start = struct.pack("<4IQQQ", 77, 77, 77, 77, 2, 1, 2)
        data.records.insert(3, Record(ITRACE_START, start))
    if named_by != AUX:
        data.records.remove(data.of_type(AUX)[1])
    if named_by or version == 2:
        assert branches_and_losses(data) == (30 * spe.INTERVAL + 5 * 65536, {})
    else:
        assert branches_and_losses(data) == (30 * spe.INTERVAL, {"unannounced_data": 5 * 64})


@pytest.mark.parametrize("version", [1, 2])
def test_the_filter_of_a_second_pmu_is_checked_too(truth, version):
    assert "(min_latency)" in fails("decode", written(of_two_pmus(truth, version, latency=30)))


def test_truncation_collisions_and_damage_are_losses(truth):
    data = truth.recording(truth.sample(9000))
    first, second, *_ = data.of_type(AUX)
    first.put(16, "Q", 8)
    second.put(16, "Q", 1)
    buffer = data.of_type(AUXTRACE)[0]
    # No header is 7. The damage ends where a record does, which is the one after these ten.
    buffer.trace = buffer.trace[:64] + b"\x07" * 640 + buffer.trace[704:]
    lost = stats(written(data))["lost"]
    assert lost == {"collision": 1, "truncated_buffer": 1, "bad_sample": 11 * 64}


def test_snapshots_that_overlap_count_each_record_once(truth):
    records = [
        each
        for time, sample in enumerate(truth.sample(1000), 1000)
        for each in plain_records(truth, [sample], tid=77, time=time)
    ]
    data = with_records(truth, records[:800])
    later = with_records(truth, records[200:])
    data.records += later.of_type(AUX, AUXTRACE)
    for notice in data.of_type(AUX):
        notice.put(16, "Q", 2)  # It overwrites.
    assert estimate(written(data)) == estimate(written(with_records(truth, records), "plain"))


def test_samples_that_any_of_two_processes_may_have_made_are_lost(truth):
    data = with_records(truth, plain_records(truth, truth.sample(100)))
    data.of_type(AUXTRACE)[0].put(28, "i", -1)
    assert stats(written(data))["lost"] == {}
    mapping = next(each for each in data.of_type(MMAP2) if b"workload" in each.body)
    other = Record(MMAP2, mapping.body.replace(b"workload", b"workl0ad"), 2)
    other.put(0, "II", 88, 88)
    data.records.insert(3, other)
    result = etmprof("decode", written(data), "-o", "list").stderr
    assert re.search("ambiguous_sample, .* switch events", result) and "Flush" not in result


def test_processes_that_take_turns_at_one_address_are_kept_apart(truth):
    own = truth.number_of("workload")
    sample = next(s for s in truth.sample(100) if s.source[0] == s.target[0] == own)
    turns = [plain_records(truth, [sample], tid=tid)[0] for tid in (77, 77, 88)]
    data = with_records(truth, turns * 200)
    mapping = next(each for each in data.of_type(MMAP2) if b"workload" in each.body)
    other = Record(MMAP2, mapping.body.replace(b"workload", b"workl0ad"), 2)
    other.put(0, "II", 88, 88)
    data.records.insert(3, other)
    found = {Path(b["path"]).name: b["samples"] for b in stats(written(data))["binaries"]}
    assert found == {"workload": 400, "workl0ad": 200}


def is_return(truth, place):
    binary = truth.binaries[place[0]]
    return struct.unpack_from("<I", binary.elf, place[1] - binary.slide) == (0xD65F03C0,)


def test_a_binary_whose_only_sample_leaves_it_is_left_out(truth):
    own, samples = truth.number_of("workload"), truth.sample(3000)
    inside = [s for s in samples if s.source[0] == s.target[0] == own]
    returned = next(
        s for s in samples if s.source[0] != own == s.target[0] and is_return(truth, s.source)
    )
    recording = written(truth.recording([*inside, returned]))
    result = etmprof("profile", recording, "--symdir=symdir", "--format=autofdo", "-o", "out")
    (warning,) = re.findall("warning: .*", result.stderr)
    assert truth.binaries[returned.source[0]].path in warning and "too few samples" in warning
    assert report(recording)["instructions"]


def test_trimming_does_not_make_samples(truth):
    etmprof("merge", written(truth.recording(truth.sample(9000))), "--trim=0.7", "-o", "list")
    assert report("list")["sampling"]["samples"] == pytest.approx(0.7 * 9000, rel=0.1)


def test_propeller_leaves_no_unseen_block_to_be_cold():
    program = """volatile int sink;
    int main() { for (int i = 0; i < 99999; ++i) if (sink == i + 5) sink = 3 * i; }"""
    build("app", program, *CLANG, "-O2", "-ffunction-sections", "-fbasic-block-address-map")
    traced, truth_file = encode("run", capture("app"))
    truth = spe.Run(truth_file, Path("symdir"))
    blocks = []
    for recording in traced, written(truth.recording(truth.sample(500))):
        chosen = recording, "--symdir=symdir", "--binary=/app$", "--format=propeller", "-o-"
        blocks.append(
            set(re.search(r"main\nc ?(.*)", etmprof("profile", *chosen).stdout)[1].split())
        )
    assert blocks[0] < blocks[1]


def test_samples_of_another_build_are_not_counted_as_this_ones(truth):
    shifted = [spe.Outcome((s[0], s[1] + 4), t, taken) for s, t, taken in truth.sample(3000)]
    recording = written(truth.recording(shifted))
    assert "not fit" in fails("profile", recording, "--symdir=symdir", *OWN, "--format=autofdo")


@pytest.mark.parametrize("format", ["llvm", "llvm-text", "profgen", "gcov", "symbol-order"])
def test_formats_are_written_and_called_estimates(truth, format):
    recording = written(truth.recording(truth.sample(3000)))
    result = etmprof("profile", recording, "--symdir=symdir", *OWN, "--format", format, "-o", "out")
    assert "estimates" in result.stderr and Path("out").stat().st_size > 200


def test_unseen_code_is_never_marked_cold(truth):
    def listed(recording):
        etmprof("profile", recording, "--symdir=symdir", *OWN, "--symbol-list", "-o", "out")
        shown = run("llvm-profdata-22", "show", "--sample", "--show-sec-info-only", "out").stdout
        return bool(re.search(r"ProfileSymbolListSection.*Size: [1-9]", shown))

    assert listed("etm.data") and not listed(written(truth.recording(truth.sample(3000))))


def test_samples_do_not_excuse_trace_that_lacks_stacks(truth):
    samples = written(truth.recording(truth.sample(3000)))
    encode("etm", FLOWS[1])
    etmprof("decode", "etm.data", "--symdir=symdir", "-o", "flat.blist")
    flags = "--symdir=symdir", *OWN, "--format=pprof", "--strict"
    etmprof("profile", samples, *flags, "-o", "out")
    assert "no input has stacks" in fails("profile", samples, "flat.blist", *flags)


@pytest.mark.parametrize(
    "command",
    [
        "decode --stacks",
        "profile --stacks",
        "profile --format=folded",
        "profile --format=pprof --stacks",
        "profile --format=startup-order",
        "profile --format=timeline",
        "profile --format=lcov",
        "report --latency=main",
        "report --coverage",
    ],
)
def test_what_needs_order_or_completeness_is_refused(truth, command):
    recording = written(truth.recording(truth.sample(300)))
    output = [] if command.startswith("report") else ["-o", "out"]
    result = etmprof(*command.split(), recording, "--symdir=symdir", *OWN, *output, status=1)
    assert re.search(r"error: .*samples.*(no stacks|no coverage).*Record with ETM", result.stderr)


def test_mispredictions_reach_bolt_and_the_report(truth):
    own = truth.number_of("workload")
    samples = truth.sample(3000)
    inside = Counter(s for s in samples if s.is_taken and s.source[0] == s.target[0] == own)
    hard = next(
        s
        for s, _ in inside.most_common()
        if truth.binaries[own].operation_at(s.source[1]) == spe.CONDITIONAL
    )
    wrong = spe.record(*map(truth.runtime, hard[:2]), spe.RETIRED | spe.MISPREDICTED, 77)
    source, events = truth.runtime(hard.source), spe.RETIRED | spe.MISPREDICTED | spe.NOT_TAKEN
    fell = spe.record(source, source + 4, events, 77)
    recording = written(
        with_records(truth, plain_records(truth, samples, tid=77) + [wrong, wrong, fell])
    )

    (worst,) = report(recording)["sampling"]["mispredicted"]
    assert (worst["address"], worst["mispredictions"]) == (hard.source[1], 3 * spe.INTERVAL)
    text = etmprof("report", recording, "--symdir=symdir").stdout
    assert re.search(rf"Most mispredicted branches\n.*\n.* {hard.source[1]:x} ", text)

    etmprof("profile", recording, "--symdir=symdir", *OWN, "--format=bolt", "-o", "out")
    run("perf2bolt-22", "symdir/target/workload", "--pa", "-p", "out", "-o", "fdata")
    rows = [line.split() for line in Path("fdata").read_text().splitlines()]
    (missed,) = [(int(row[6]), int(row[7])) for row in rows if len(row) == 8 and row[6] != "0"]
    assert missed[0] / missed[1] == pytest.approx(3 / (inside[hard] + 2), rel=0.1)


def test_the_report_says_whether_there_are_enough_samples(truth):
    few, many = (written(truth.recording(truth.sample(n)), str(n)) for n in (500, 150_000))
    assert [report(each)["sampling"]["is_enough"] for each in (few, many)] == [False, True]
    assert re.search(
        "estimates.*\n500 samples.* too few", etmprof("report", few, "--symdir=symdir").stdout
    )
    assert "estimates" in etmprof("diff", few, "etm.data", "--symdir=symdir").stdout
    assert report(many, "--callers", "main")["callers"]


def test_the_report_claims_no_coverage(truth):
    recording = written(truth.recording(truth.sample(300)))
    for name, claims in ("etm.data", 3), (recording, 0):
        text = etmprof("report", name, "--symdir=symdir").stdout
        assert len(re.findall("covered|and all in", text)) == claims


def test_kernel_code_is_counted_at_its_own_addresses(truth):
    text = 0xFFFF800080000000
    data = with_records(truth, [spe.record(text + 0x100, text + 0x200, tid=77)] * 4)
    body = struct.pack("<iIQQQ", -1, 0, text, 1 << 20, text) + perfdata.padded(
        "[kernel.kallsyms]_text"
    )
    data.records.insert(2, Record(1, body + struct.pack("<IIQQQ", 0, 0, 0, 0, 1), 1))
    (kernel,) = stats(written(data))["binaries"]
    assert "kernel" in kernel["path"] and kernel["samples"] == 4
