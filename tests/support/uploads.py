"""A small fleet: uploads from two builds of one program, with the truth of each."""

import zipfile
from pathlib import Path

from tools import CLANG, build, capture, encode, etmprof

PROGRAM = """
#include <stdlib.h>
volatile int sink;
[[gnu::noinline]] void Step(int i) { sink = i; }
[[gnu::noinline]] void Once() { sink = 0; }
int main(int, char** argv) {
  for (int i = atoi(argv[1]); i > 0; --i) Step(i);
  Once();
}
"""
OLD, NEW = "1111111111111111", "2222222222222222"
APP = "/target/app"


def device(name: str, turns: int, build_id: str = NEW, *flags: str) -> Path:
    """Leaves NAME.data and the resolved list NAME, and gives the truth. Binaries go in ./builds."""
    level = "-O1" if build_id == NEW else "-O0"
    build("app", PROGRAM, *CLANG, level, "-g", "-nostdlib++", f"-Wl,--build-id=0x{build_id}")
    Path("builds").mkdir(exist_ok=True)
    Path("builds", build_id).write_bytes(Path("app").read_bytes())
    recording, truth = encode(name, "--only", APP, capture("app", turns))
    etmprof("decode", recording, "--symdir", "builds", "--binary", APP, *flags, "-o", name)
    return truth


def report(name: str, *members: str, method: int = zipfile.ZIP_DEFLATED) -> Path:
    """A zip file as profcollectd uploads it."""
    with zipfile.ZipFile(name, "w", method) as archive:
        for number, member in enumerate(members):
            archive.write(member, f"20260101-00000{number}_periodic.data")
        archive.writestr("usage_setting.txt", "1")
    return Path(name)
