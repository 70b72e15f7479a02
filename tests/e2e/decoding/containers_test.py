"""Each form of a recording gives the counts of the plain one. Where it can, Linux perf or
simpleperf reads the changed file too, so that the reader and the test do not share a mistake."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

import perfdata
from counts import read_autofdo, read_truth
from perfdata import AUX, AUXTRACE, AUXTRACE_INFO, BUILD_IDS, MMAP2, PerfData, Record
from tools import ETMPROF, FLOWS, PUBLIC, autofdo, encode, etmprof, fails, need, run, stats

MACHINE = ["--cpus", 2, "--chunk-bytes", 200000, "--interrupt", 20000]
PERF = [*MACHINE, "--dialect", "perf", "--timestamps", 1000]


class Case:
    def __init__(self, *arguments, name="run"):
        self.path, self.truth = encode(name, *arguments)
        self.data = PerfData.read(self.path)

    def check(self, *flags):
        arguments = [self.data.write(Path("changed.data")), "--symdir", "symdir", *flags]
        assert autofdo(*arguments, "--engine", "fast") == read_truth(self.truth)

    def lost(self):
        return stats(self.data.write(Path("changed.data")), "--symdir", "symdir")["lost"]


@pytest.fixture
def perf():
    return Case(*PERF, *FLOWS[:2])


@pytest.fixture
def simpleperf():
    return Case(*MACHINE, *FLOWS[:2])


def check_perf_sees_the_same(case, changed="changed.data"):
    def listing(path):
        # In a pipe, perf cannot skip trace without decoding it.
        flags = ["--show-mmap-events", "--symfs=symdir", "--itrace=i100000000"]
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            source = "-" if path == "pipe" else path
            text = run("perf", "script", "-i", source, *flags, stdin=cat.stdout).stdout
        return sorted(re.findall(r"MMAP2 (\d+/\d+: \[\S+ @ \w+).* (\S+)$", text, re.M))

    assert listing(changed) == listing(case.path) != []


def rewrite_header(data, version, rewrite_cpu):
    info = data.of_type(AUXTRACE_INFO)[0]
    cpus = struct.iter_unpack("<10Q", info.body[32:])
    words = [word for cpu in cpus for word in rewrite_cpu(list(cpu))]
    info.body = info.body[:32] + struct.pack(f"<{len(words)}Q", *words)
    info.put(8, "Q", version)


def test_trace_header_version_0(perf):
    rewrite_header(perf.data, 0, lambda cpu: cpu[:2] + cpu[3:])
    perf.check()
    check_perf_sees_the_same(perf)


def test_trace_header_with_more_words_than_we_know(perf):
    rewrite_header(perf.data, 2, lambda cpu: [*cpu[:2], 12, *cpu[3:], 0, 1, 2, 3, 4])
    perf.check()


def test_trace_header_from_the_future(perf):
    rewrite_header(perf.data, 3, lambda cpu: cpu)
    assert "version 3" in fails("decode", perf.data.write(Path("future.data")))


def hardware_id(cpu, trace_id, sink=None):
    word = trace_id if sink is None else 1 << 56 | sink << 8 | trace_id
    return Record(perfdata.HW_ID, struct.pack("<QIIQQQ", word, 1, 1, 5, cpu, 1))


def test_hardware_ids_replace_the_stored_ones_wherever_they_are(perf):
    rewrite_header(perf.data, 2, lambda cpu: [*cpu[:4], 1 << 31 | 0x40 + cpu[1], *cpu[5:]])
    assert "unknown_source" in fails("decode", perf.data.write(Path("without.data")))
    perf.data.records += [hardware_id(cpu, 0x10 + 2 * cpu) for cpu in (0, 1, 0)]
    perf.check()


def test_ids_of_each_sink_on_a_machine_with_256_cpus():
    # Two sinks use the same two IDs, and only the second one's units put the thread in the VMID.
    first, second = Case(*PERF, FLOWS[0]), Case(
        *PERF, "--vmid", "--seed", 2, FLOWS[1], name="other"
    )
    units = [case.data.of_type(AUXTRACE_INFO)[0].body[32:112] for case in (first, second)]
    info = first.data.of_type(AUXTRACE_INFO)[0]
    info.body = info.body[:32] + b"".join(
        units[cpu >= 128][:8] + struct.pack("<Q", cpu) + units[cpu >= 128][16:]
        for cpu in range(256)
    )
    info.put(8, "QI", 2, 256)
    second.data.drop(AUXTRACE_INFO)
    for record in second.data.records:
        record.body = record.body.replace(
            struct.pack("<II", 4000, 4000), struct.pack("<II", 5000, 4000)
        )
        if record.type == AUXTRACE:
            record.put(32, "I", record.get(32, "I") + 200)
        elif record.body:
            record.put(len(record.body) - 16, "I", record.get(len(record.body) - 16, "I") + 200)
    # Thread 4000 is process 4000 in the first half of the recording, and process 5000 later.
    for record in second.data.records:
        if record.body and record.type != AUXTRACE:
            record.put(len(record.body) - 24, "Q", record.get(len(record.body) - 24) + 10**9)
    second.data.drop(perfdata.COMM)
    first.data.records += second.data.records
    first.data.records += [
        hardware_id(cpu, 0x10 + cpu % 2 * 2, cpu // 128) for cpu in (0, 1, 200, 201)
    ]
    found = autofdo(first.data.write(Path("big.data")), "--symdir", "symdir")
    assert found == read_truth(first.truth, second.truth)


def test_snapshot_mode(perf):
    perf.data.of_type(AUXTRACE_INFO)[0].put(24, "Q", 1)
    for number, aux in enumerate(perf.data.of_type(AUX)):
        overwritten = 4096 * (number == 0)
        aux.put(0, "3Q", aux.get(0) + aux.get(8), aux.get(8) + overwritten, 2)
    perf.check()
    assert perf.lost() == {"wrapped_buffer": 1}


def test_aux_records_that_are_missing_repeated_or_flagged(perf):
    first, second, *_ = perf.data.of_type(AUX)
    perf.data.records.append(first)
    perf.check()
    second.put(16, "Q", 1)
    perf.data.records = [record for record in perf.data.records if record is not first]
    assert perf.lost() == {"truncated_buffer": 1, "unannounced_data": first.get(8)}


def test_a_pipe(perf):
    # Mappings may come a round after the trace that needs them.
    early = perf.data.of_type(MMAP2)[:3]
    perf.data.records = [r for r in perf.data.records if r not in early]
    after_a_round = perf.data.records.index(Record(perfdata.FINISHED_ROUND)) + 1
    perf.data.records[after_a_round:after_a_round] = early
    Path("pipe").write_bytes(perf.data.as_pipe())
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as cat:
        assert autofdo("-", "--symdir", "symdir", stdin=cat.stdout) == read_truth(perf.truth)
    assert autofdo("pipe", "--symdir", "symdir") == read_truth(perf.truth)
    check_perf_sees_the_same(perf, "pipe")


def test_a_pipe_gives_one_list_on_any_number_of_threads(perf):
    # So late that some trace is decoded without them.
    late = perf.data.of_type(MMAP2)[::3]
    perf.data.records = [r for r in perf.data.records if r not in late] + late

    def decode(threads):
        command = [ETMPROF, "decode", "-", "--symdir", "symdir", "-j", str(threads), "-o", "-"]
        return subprocess.check_output(command, input=perf.data.as_pipe())

    assert decode(1) == decode(4) == decode(7)


def test_a_pipe_is_decoded_as_it_arrives_in_bounded_memory(perf):
    again = perf.data.of_type(AUX, AUXTRACE, perfdata.FINISHED_ROUND)
    command = [ETMPROF, "decode", "-", "--symdir", "symdir", "-j2", "-o", "list"]
    sent = 0
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(perf.data.as_pipe())
        for _ in range(300):
            for record in again:
                if record.type == AUX:
                    record.put(0, "Q", record.get(0) + 2**30)
                    record.put(32, "Q", record.get(32) + 10**9)
                elif record.type == AUXTRACE:
                    record.put(8, "Q", record.get(8) + 2**30)
                sent += process.stdin.write(record.pack())
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    assert process.returncode == 0 and 1024 * int(peak) < sent / 4
    once = sum(counts.instructions.total() for counts in read_truth(perf.truth).values())
    assert stats("list")["instructions"] == 301 * once


def test_a_long_file_through_a_pipe(perf):
    perf.data.features[200] = bytes(20 << 20)
    with subprocess.Popen(["cat", perf.data.write(Path("long"))], stdout=subprocess.PIPE) as cat:
        assert autofdo("-", "--symdir", "symdir", stdin=cat.stdout) == read_truth(perf.truth)


@pytest.mark.parametrize("kind", [perfdata.COMPRESSED, perfdata.COMPRESSED2])
def test_perf_z(perf, kind):
    perf.data.compress_kernel_records(kind)
    del perf.data.features[BUILD_IDS]
    perf.check()
    if kind == perfdata.COMPRESSED:
        check_perf_sees_the_same(perf)


@pytest.mark.parametrize("records_come_last", [False, True])
def test_simpleperf_z(simpleperf, records_come_last):
    data = simpleperf.data
    buffers = data.of_type(AUXTRACE)
    sizes = [len(buffer.trace) for buffer in buffers]
    data.compress_kernel_records()
    data.compress_trace()
    if records_come_last:
        data.records.sort(key=lambda record: record.type == perfdata.COMPRESSED)
    simpleperf.check()
    buffers[1].trace = buffers[1].trace[:4] + bytes(len(buffers[1].trace) - 4)
    assert simpleperf.lost() == {"missing_data": sizes[1]}


def test_a_kcore_folder(perf):
    Path("folder/kcore_dir").mkdir(parents=True)
    Path("folder/kcore_dir/kallsyms").write_text("ffff800008000000 T _text\n")
    perf.data.features[24] = struct.pack("<Q", 0)
    perf.data.write(Path("folder/data"))
    assert autofdo("folder", "--symdir", "symdir", "--strict") == read_truth(perf.truth)


def test_build_ids_in_mappings(perf):
    table = perfdata.unpack_records(perf.data.features.pop(BUILD_IDS))
    ids = {entry.body[28:].split(b"\0")[0]: entry.body[4:24] for entry in table}
    for mapping in perf.data.of_type(MMAP2):
        build_id = ids[mapping.body[64:].split(b"\0")[0]]
        mapping.body = mapping.body[:32] + struct.pack("<I", 20) + build_id + mapping.body[56:]
        mapping.misc |= 1 << 14
    for file in Path("symdir/target").iterdir():
        file.rename(f"{file}.renamed")
    perf.check()
    listing = run(
        "perf", "script", "-i", "changed.data", "--show-mmap-events", "--no-itrace"
    ).stdout
    assert ids[b"/target/workload"].hex() in listing


def test_mappings_in_their_older_form(perf):
    for mapping in perf.data.of_type(MMAP2):
        mapping.type, mapping.body = perfdata.MMAP, mapping.body[:32] + mapping.body[64:]
    perf.check()


def test_longer_and_unknown_things(perf):
    perf.data.events = [
        (a[:4] + struct.pack("<I", 200) + a[8:] + b"\xee" * 72, i) for a, i in perf.data.events
    ]
    for record in perf.data.of_type(AUX, perfdata.ITRACE_START):
        record.body = record.body[:-32] + b"\xee" * 16 + record.body[-32:]
    for record in perf.data.of_type(AUXTRACE, AUXTRACE_INFO):
        record.body += b"\xee" * 16
    perf.data.records[3:3] = [Record(55, b"\xee" * 40), Record(999), Record(40000, b"\xee" * 8)]
    perf.check()
    Path("pipe").write_bytes(perf.data.as_pipe())
    assert autofdo("pipe", "--symdir", "symdir") == read_truth(perf.truth)


def test_a_short_record_costs_only_itself(perf):
    perf.data.records.append(Record(MMAP2, b"\x01" * 40))
    perf.check()
    assert perf.lost() == {"lost_records": 1}


@pytest.mark.parametrize("size", [0, 12, 40, 101, 65535])
def test_a_malformed_build_id_table(perf, size):
    table = perf.data.features[BUILD_IDS]
    perf.data.features[BUILD_IDS] = table[:6] + struct.pack("<H", size) + table[8:]
    perf.check()


def test_a_recording_without_events(perf):
    whole = perf.path.read_bytes()
    Path("odd").write_bytes(whole[:32] + bytes(8) + whole[40:])
    assert fails("decode", "odd").startswith("error: odd: ")


def test_a_killed_recorder(perf):
    whole = perf.path.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    unfinished = whole[:48] + bytes(56) + whole[104 : start + size]
    Path("killed").write_bytes(unfinished)
    assert autofdo("killed", "--symdir", "symdir") == read_truth(perf.truth)
    assert "warning: cut_recording" in etmprof("decode", "killed", "-o", "list").stderr

    truth = read_truth(perf.truth)
    for cut in (unfinished, whole):
        Path("cut").write_bytes(cut[: start + size // 2])
        for path, counts in autofdo("cut", "--symdir", "symdir").items():
            assert counts.instructions <= truth[path].instructions
        found = stats("cut", "--symdir", "symdir")
        assert found["lost"]["cut_recording"] == 1 and found["trace_bytes"] > 0.45 * size


def test_simpleperfs_initial_map_and_split_records(simpleperf):
    simpleperf.data.move_mappings_as_simpleperf_does()
    simpleperf.data.records.insert(1, Record(32769, bytes(65528 - 8) + bytes(65536), 1))
    simpleperf.check()


def test_simpleperf_agrees_with_the_generator(simpleperf):
    need(PUBLIC / "simpleperf")
    libc = ["--symdir", "symdir", "--binary", "libc.so"]  # Its addresses are its file offsets.
    run(PUBLIC / "simpleperf", "inject", "-i", simpleperf.path, *libc, "-o", "theirs")
    theirs = read_autofdo(Path("theirs").read_text())["/target/libc.so.6"]
    assert theirs.instructions == read_truth(simpleperf.truth)["/target/libc.so.6"].instructions


@pytest.mark.parametrize("form", ["--framed", "--protocol ete", "--register TRCCONFIGR=0x1041"])
def test_a_bare_trace_with_its_elf(trace_loop, form):
    machine = {
        "--framed": [],
        "--protocol": ["--raw", "--ete"],
        "--register": ["--raw", "--return-stack", 8],
    }
    recording, truth = trace_loop("-static", "-g", machine=["--cpus", 1, *machine[form.split()[0]]])
    Path("bare").write_bytes(b"".join(r.trace for r in PerfData.read(recording).of_type(AUXTRACE)))
    flags = ["bare", "--elf", "loop", *form.split()]
    assert list(autofdo(*flags).values()) == [read_truth(truth)["/target/loop"]]
    assert "_Z4Stepi" in etmprof("profile", *flags, "--format", "llvm-text", "-o", "-").stdout
    assert "--register X=1" in fails("decode", *flags, "--register", "X=1")


def test_an_aux_record_that_repeats_part_of_another_counts_once(perf):
    first = perf.data.of_type(AUX)[0]
    half = first.get(8) // 32 * 16
    overlap = Record(AUX, first.body)
    overlap.put(0, "QQ", first.get(0) + half, first.get(8) - half)
    perf.data.records.append(overlap)
    perf.check()


def test_damage_in_perf_z_costs_only_the_records_after_it(perf):
    perf.data.compress_kernel_records()
    last = perf.data.of_type(perfdata.COMPRESSED)[-1]
    last.body = bytes(len(last.body))
    assert perf.lost() == {"cut_recording": 1}
