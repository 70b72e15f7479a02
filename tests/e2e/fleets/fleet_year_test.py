"""A year of unattended merges, against a model that only knows which recordings have arrived."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scenario import AT, SYNC, Scenario, calls
from tools import CLANG, ETMPROF, build, etmprof, run

DAYS, DAYS_OF_A_BUILD, CHUNKS = 365, 61, 4
LAYOUT = "-Wl,-Ttext=0x11000,-e,0x11000,-z,max-page-size=4096,--image-base=0x10000"


class Upload:
    """Chunks that each call the function of one build some times."""

    def __init__(self, number, version, dice):
        self.name, self.version = f"device{number}", version
        self.calls = [dice.randint(1, 50) for _ in range(CHUNKS)]
        scenario = Scenario()
        scenario.name(1, self.name)
        scenario.map(1, AT, f"/data/{number}/app", build_id=bytes([version + 1]) * 20)
        self.ends = []
        for count in self.calls:
            scenario.chunk(SYNC + calls(count, 1))
            self.ends.append(scenario.write("draft").stat().st_size)
        self.bytes = Path("draft").read_bytes()

    def send(self, chunks, name=None):
        size = len(self.bytes) if chunks == CHUNKS else self.ends[chunks - 1]
        Path("uploads", name or self.name).write_bytes(self.bytes[:size])


def release(version):
    Path(f"all-builds/{version}").mkdir(parents=True)
    flags = [
        "-O2",
        "-g",
        "-nostdlib",
        "-static",
        LAYOUT,
        "-Wl,--build-id=0x" + f"{version + 1:02x}" * 20,
    ]
    source = "\n" * version + "void Work() {}"
    build(f"all-builds/{version}/app", source, *CLANG, *flags)


def calls_by_version(store):
    etmprof("decode", store, "--symdir", "all-builds", "-o", "/dev/null", "--stats", "stats")
    binaries = json.loads(Path("stats").read_text())["binaries"]
    return {int(row["build_id"][:2], 16) - 1: row["instructions"] for row in binaries}


def with_trouble(command, dice):
    """Runs it on a full disk, or kills it at one of the calls by which it commits."""
    call = dice.choice(["rename", "fsync", "fdatasync", "link", "unlink"])
    inject = (
        f"inject=/^{call}(at2?)?$:signal={dice.choice(['KILL', 'TERM'])}:when={dice.randint(1, 3)}"
    )
    killer = ["strace", "-f", "-o", "/dev/null", "-e", inject]
    subprocess.run(
        [*dice.choice([killer, ["prlimit", "--fsize=60"]]), *command], capture_output=True
    )


@pytest.mark.parametrize("store, seed", [("all.blist", 1), ("by-build/", 2)])
def test_the_list_always_equals_the_models(store, seed):
    dice = random.Random(seed)
    uploads, arrived, waiting = [], {}, {}  # Chunks by upload: in the list, and in the folder.
    Path("uploads").mkdir()
    Path("none").mkdir()

    def send(upload, chunks, name=None):
        upload.send(chunks, name)
        waiting[name or upload.name] = upload, chunks

    for day in range(DAYS):
        version = day // DAYS_OF_A_BUILD
        if day % DAYS_OF_A_BUILD == 0:
            release(version)
        for _ in range(dice.randint(day == 0, 2)):
            uploads.append(Upload(len(uploads), max(0, version - dice.randint(0, 1)), dice))
            send(uploads[-1], dice.choice([1, 2, CHUNKS, CHUNKS]))
        # An old upload comes again, more or less complete, perhaps under another name.
        old = dice.choice(uploads[-20:])
        send(old, dice.randint(1, CHUNKS), dice.choice([None, f"again{day}"]))
        if dice.random() < 0.2:
            Path("uploads", f"junk{day}").write_bytes(dice.randbytes(100))

        symdir = "none" if dice.random() < 0.2 else "all-builds"
        merge = ["merge", *[store] * (day > 0), "uploads", "--symdir", symdir, "-o", store]
        if day > 0 and dice.random() < 0.15:
            with_trouble([ETMPROF, *merge], dice)
        for _ in range(dice.choice([1, 1, 1, 2])):
            etmprof(*merge)

        for upload, chunks in waiting.values():
            arrived[upload] = max(arrived.get(upload, 0), chunks)
        model = {}
        for upload, chunks in arrived.items():
            model[upload.version] = model.get(upload.version, 0) + sum(upload.calls[:chunks])
        assert calls_by_version(store) == model, f"day {day}"
        if day % 7 == 0:
            target = ["--for", f"all-builds/{version}", "--format", "llvm-text"]
            text = etmprof("profile", store, "--symdir", "all-builds", *target, "-o-").stdout
            assert int(re.search(r"^ 0: (\d+)", text, re.M)[1]) == sum(model.values())

        if dice.random() < 0.3:
            shutil.rmtree("uploads")
            Path("uploads").mkdir()
            waiting.clear()
    assert not run("find", ".", "-name", ".etmprof-journal").stdout
