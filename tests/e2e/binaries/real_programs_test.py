"""Real programs from many toolchains: the counts are QEMU's, and the profile is llvm-profgen's."""

import os
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from consumers import advised_flags, profgen, write
from counts import read_llvm_text, read_truth
from real_programs import DEBIAN, SCRIPT, compile_real, with_debians_libraries
from stacks import SUFFIX
from tools import CLANG, GCC, TRACEGEN, autofdo, encode, etmprof, from_conda_forge, run

RUST = """use std::collections::{BTreeMap, HashMap};
trait Shape { fn area(&self) -> u64; }
struct Square(u64);
struct Strip(u64);
impl Shape for Square { fn area(&self) -> u64 { self.0 * self.0 } }
impl Shape for Strip { fn area(&self) -> u64 { self.0 + 3 } }
#[inline(never)]
fn measure(shape: &dyn Shape) -> u64 {
    shape.area() + 1
}
fn main() {
    let (mut names, mut sorted) = (HashMap::new(), BTreeMap::new());
    for i in 0..1000 {
        let shape: Box<dyn Shape> =
            if i % 10 == 0 { Box::new(Strip(i)) } else { Box::new(Square(i)) };
        names.insert(format!("{:x}", measure(std::hint::black_box(&*shape))), i);
        sorted.insert(i * 7919 % 1009, i.to_string());
    }
    println!("{} {}", names.len(), sorted.len());
}
"""
SECTIONS = "-ffunction-sections -Wl,--gc-sections"


def traced(*command):
    run(TRACEGEN, "capture", "-o", "app.flow", "--", *command)
    recording, truth = encode("app", "app.flow")
    assert autofdo(recording, "--symdir=symdir") == read_truth(truth)
    return recording, truth


def profile_of(name, recording, *flags):
    chosen = ["--symdir=symdir", "--binary", f"/{re.escape(name)}$", *flags]
    result = etmprof("profile", recording, *chosen, "--format=llvm-text", "-o-")
    # Much of what runs in the C library is assembly.
    warnings = re.findall(r"warning(?!.*to both builds).*", result.stderr)
    assert not warnings or name == "libc.so.6"
    return read_llvm_text(result.stdout)


def symbols_of(binary):
    """Each function's address, size and name, without what cloning and splitting add."""
    rows = re.findall(r"^(\w+) (\w+) [tTWwi] (.*)", run("llvm-nm-22", "-S", binary).stdout, re.M)
    return {(int(at, 16), int(size, 16), re.sub(SUFFIX, "", name)) for at, size, name in rows}


def assert_totals_are_qemus(ours, symbols, truth, name):
    """A function's total is the bytes that ran in its symbols. Gives the names of all that ran."""
    rows = [line.split() for line in truth.read_text().splitlines()]
    own = next(row[1] for row in rows if row[:1] + row[2:3] == ["binary", f"/target/{name}"])
    counts = Counter()
    for first, last, count in (row[2:] for row in rows if row[:2] == ["range", own]):
        counts.update(dict.fromkeys(range(int(first, 16), int(last, 16) + 4, 4), 4 * int(count)))
    expected = Counter()
    for at, size, symbol in symbols:
        expected[symbol] += sum(counts[address] for address in range(at, at + size, 4))
    totals = {key[0]: count for key, count in ours.items() if key[1:] == ("total",)}
    assert len(totals) > 20 and totals == {function: expected[function] for function in totals}
    return set(+expected)


def as_gcc_looks_up(theirs, ours):
    """A part that was inlined again is its function, and a local function goes by its symbol."""
    callees = defaultdict(set)
    for key in ours:
        callees[key[:-2]].update(key[-2:-1])
    renamed = Counter()
    for (*frames, last), count in theirs.items():
        path, is_part = (frames[0],), False
        for frame in frames[1:]:
            place, _, name = frame.partition(" ")
            is_part = place == "0" and name == path[-1].rpartition(" ")[2]
            word = name.partition("<")[0]
            symbol = re.compile(rf"{place} _Z.*{len(word)}{re.escape(word)}")
            if not is_part:
                (callee,) = [*filter(symbol.match, callees[path])] or [frame]
                path += (callee,)
        if not (is_part and last == "total"):
            renamed[(*path, last)] += count
    return renamed


def differences(ours, truth, is_gcc=False):
    """Those from llvm-profgen that docs/llvm-profiles.md gives no reason for."""
    theirs, symbols = profgen(Path("app"), truth), symbols_of("app")
    ran = assert_totals_are_qemus(ours, symbols, truth, "app")
    sharing = Counter(at for at, size, _ in symbols if size)
    plain = ran - {name for at, _, name in symbols if sharing[at] > 1}
    plain = {name for name in plain if not name.startswith(("OUTLINED_FUNCTION_", "__cxx_global_"))}
    if is_gcc:  # It names local functions and clones otherwise, and has no line for some.
        theirs = as_gcc_looks_up(theirs, ours)
        plain &= {key[0] for key in theirs} - {
            key[0].split(".")[0] for key in theirs if "." in key[0]
        }
        plain = {name for name in plain if not name.startswith("_GLOBAL__")}
    keys = {key for key in ours | theirs if key[0] in plain}
    odd_calls = {key for key in keys if re.fullmatch(r"[\d.]+", key[-2]) and key[-1] not in plain}
    keys -= odd_calls | {key[:-1] for key in odd_calls}
    # A call that outlined code makes counts for the line that called that code.
    outlining = {key[:-1] for key in odd_calls if key[-1].startswith("OUTLINED_FUNCTION_")}
    keys = {key for key in keys if key[:-1] not in outlining}
    keys = {key for key in keys if key[-1] in ("total", "head") or not is_gcc}
    # It takes a jump to a part that GCC split off for an entry, and finds no entry of a function
    # that LTO renamed and that has a cold part.
    split = re.findall(r" (\w+)\.(?:part\.|lto_priv\.\d+\.cold)", run("llvm-nm-22", "app").stdout)
    keys -= {(name, "head") for name in split}
    assert len(keys) > 100
    pairs = {key: (ours.get(key, 0), theirs.get(key, 0)) for key in keys}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def build_real(program, compiler, flags):
    return traced("./app", *compile_real(program, compiler, flags))


@pytest.mark.parametrize(
    "program, flags",
    [
        ("lua5.4", f"-fuse-ld=lld -flto=thin {SECTIONS} -mbranch-protection=standard"),
        ("lua5.4", "-fuse-ld=gold -gsplit-dwarf -Wl,--gc-sections"),
        ("lua5.4", f"-fuse-ld=mold {SECTIONS} -Wl,--icf=all -gz"),
        ("lua5.4", "-fuse-ld=bfd -ffunction-sections -fbasic-block-sections=list=clusters"),
        ("pugixml", f"-fuse-ld=lld -flto {SECTIONS} -Wl,--icf=all"),
        ("pugixml", f"-fuse-ld=bfd {SECTIONS} -gdwarf-4 -mbranch-protection=standard"),
        ("pugixml", f"-fuse-ld=gold {SECTIONS} -Wl,--icf=all"),
        ("pugixml", "-fuse-ld=mold -gsplit-dwarf"),
    ],
)
def test_clang(program, flags):
    Path("clusters").write_text("v1\nf luaV_execute\nc 0\nf luaH_get\nc 0\n")
    recording, truth = build_real(program, CLANG, flags)
    assert not differences(profile_of("app", recording), truth)


@pytest.mark.parametrize(
    "program, flags",
    [
        ("lua5.4", "-fuse-ld=bfd -flto -freorder-blocks-and-partition"),
        ("lua5.4", f"-fuse-ld=gold {SECTIONS} -Wl,--icf=all -mbranch-protection=standard"),
        ("pugixml", f"-B. {SECTIONS} -freorder-blocks-and-partition"),
        ("pugixml", "-fuse-ld=bfd -gsplit-dwarf -gdwarf-4"),
    ],
)
def test_gcc(program, flags):
    Path("ld").symlink_to("/usr/bin/mold")
    recording, truth = build_real(program, GCC, flags)
    ours = profile_of("app", recording)
    assert not differences(ours, truth, is_gcc=True)
    if "-gsplit-dwarf" not in flags:
        shutil.copy("app", "twin")
        run("dwz", "-m", "symdir/common", "symdir/target/app", "twin")
        assert profile_of("app", recording) == ours


@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_rust(mangling):
    Path("app.rs").write_text(RUST)
    link = [f"-Clink-arg={flag}" for flag in (*CLANG[1:], "-Wl,--icf=all")]
    rustc = [from_conda_forge("ETMPROF_RUST", "bin/rustc"), "--target=aarch64-unknown-linux-gnu"]
    rustc += ["-O", "-g", "-Zdebug-info-for-profiling", "-Ccodegen-units=1", "-Clinker=clang-22"]
    rustc += [*link, "-Zunstable-options", f"-Csymbol-mangling-version={mangling}", "app.rs"]
    unstable = {"env": os.environ | {"RUSTC_BOOTSTRAP": "1"}}
    run(*rustc, **unstable)
    recording, truth = traced("./app")
    assert not differences(profile_of("app", recording), truth)

    messages = write("llvm", output="app.afdo")
    remarks = run(
        *rustc, *advised_flags(messages, [str(rustc[0])]), "-Cremark=all", **unstable
    ).stderr
    assert re.search(r"app.rs:9:.*Applied 1000 samples", remarks)
    assert bool(re.search(r"app.rs:5:.*Applied 900 samples", remarks)) == (mangling == "v0")
    assert ("rustc cannot look up" in messages) == (mangling == "legacy")
    assert "mangling-version=v0" in etmprof("flags", "--compiler", rustc[0]).stdout
    report = etmprof("report", recording, "--symdir=symdir", "--binary=/app$").stdout
    assert "<app::Square as app::Shape>::area" in report and "$LT$" not in report


@pytest.mark.parametrize(
    "command, names",
    [
        (["lua5.4", "-e", SCRIPT], ["lua5.4", "libc.so.6"]),
        (
            ["aarch64-linux-gnu-objdump", "-dj.init", DEBIAN / "arm64/usr/bin/lua5.4"],
            ["aarch64-linux-gnu-objdump", "libbfd-2.40-system.so"],
        ),
    ],
    ids=["lua", "binutils"],
)
def test_debians_packages_with_their_debug_packages(command, names):
    recording, truth = traced(*with_debians_libraries(*command))
    root = DEBIAN / "arm64"
    for name in names:
        ours = profile_of(name, recording, "--symdir", root / "usr/lib/debug")
        binary = Path("symdir/target", name)
        build_id = re.search(r"Build ID: (\w+)", run("llvm-readelf-22", "-n", binary).stdout)[1]
        debug = root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        # llvm-profgen cannot read what dwz leaves.
        assert_totals_are_qemus(ours, symbols_of(debug), truth, name)
