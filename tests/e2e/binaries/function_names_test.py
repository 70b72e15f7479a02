"""Functions get the names that compilers look up, and that people can read."""

import re
from pathlib import Path

import pytest

from consumers import PROFILING, advised_flags, app_report, llvm_numbers, trace, write
from tools import CLANG, GCC, etmprof, run

COROUTINE = """#include <coroutine>
struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};
volatile int sink;
[[gnu::noinline]] void Seldom() { sink = 1; }
[[gnu::noinline]] Task Count(int n) {
  while (n--) {
    if (n % 10 == 0)
      Seldom();
    co_await std::suspend_always();
  }
}
int main(int argc, char**) {
  for (Task task = Count(730 * argc); !task.handle.done();) task.handle.resume();
}
"""


def remarks(compiler, *flags):
    use = advised_flags(write("llvm"), [*compiler, *flags])
    wanted = ["-Rpass=.*", "-Rpass-analysis=sample-profile"]
    result = run(*compiler, *flags, *use, *wanted, "app.cc", "-o", "better")
    return result.stderr + result.stdout  # The linker's are on its output.


@pytest.mark.parametrize("version", [19, 22])
def test_clang_applies_the_counts_of_a_coroutines_body(version):
    clang = [f"clang++-{version}", CLANG[1], "--ld-path=/usr/bin/ld.lld-22", CLANG[3], "-std=c++20"]
    found = llvm_numbers(trace(*clang, *PROFILING, source=COROUTINE)[0])
    assert found["_Z5Counti", "head"] == 1
    assert not [key for key in found if "resume" in key[0]]
    assert re.search(r"app.cc:17:.*Applied 73 samples", remarks(clang, *PROFILING))


POINTERS = """
%s int Often(int x) { return x * 7 + 3; }
%s int Seldom(int x) { return x * x - 9; }
int (*volatile table[])(int) = {Often, Seldom};
int main() {
  int sum = 0;
  for (int i = 0; i < 1000; ++i)
    sum += table[i %% 10 == 0](i);
  return sum == 0;
}
"""


@pytest.mark.parametrize("linkage", ["", "static"])
@pytest.mark.parametrize(
    "flags",
    [
        "-flto",
        "-flto=thin",
        "-flto=thin -mbranch-protection=standard",
        "-flto=thin -fno-sanitize-cfi-canonical-jump-tables",
    ],
)
def test_a_call_through_a_jump_table_of_cfi_names_its_target(linkage, flags):
    cfi = [*PROFILING, *flags.split(), "-fvisibility=hidden", "-fsanitize=cfi-icall"]
    cfi.append("-fno-sanitize-ignorelist")
    found = llvm_numbers(trace(*CLANG, *cfi, source=POINTERS % (linkage, linkage))[0])
    often, seldom = (f"_Z{'L' * bool(linkage)}{name}i" for name in ("5Often", "6Seldom"))
    targets = {key[-1]: n for key, n in found.items() if key[0] == "main" and key[-1][:2] == "_Z"}
    assert targets == {often: 900, seldom: 100}
    assert (found[often, "head"], found[seldom, "head"]) == (900, 100)
    assert [
        (t["name"].split()[0], t["count"]) for t in app_report()["indirect_calls"][0]["targets"]
    ] == [
        ("Often(int)", 900),
        ("Seldom(int)", 100),
    ]
    assert re.search("Promote indirect call to _ZL?5Ofteni.* 900", remarks(CLANG, *cfi))


FAR = """#include <stdlib.h>
volatile int sink;
[[gnu::noinline, gnu::section(".far")]] static int Far(const char* text) {
  return rand() + *text;
}
int main(int, char** words) {
  for (int i = 0; i < 100; ++i)
    sink = Far(*words);
}
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=lld",
        "-fuse-ld=lld -no-pie",
        "-fuse-ld=lld -Wl,--discard-all",
        "-fuse-ld=lld -mbranch-protection=standard -Wl,-z,force-bti",
        "-fuse-ld=bfd",
        "-fuse-ld=gold",
    ],
)
@pytest.mark.parametrize("address", ["0xa000000", "0x70000000"])
def test_a_call_through_thunks_names_its_callee(flags, address):
    place = f"-Wl,--section-start=.far={address}"
    found = llvm_numbers(trace(*CLANG, "-O1", "-g", *flags.split(), place, source=FAR)[0])
    assert found["main", "2", "_ZL3FarPKc"] == found["_ZL3FarPKc", "head"] == 100
    assert found["_ZL3FarPKc", "1", "rand"] == 100


def test_a_long_chain_of_thunks():
    hops = [f"__AArch64ADRPThunk_{i}" for i in range(9)] + ["_Z4Lastv"]
    Path("thunks.s").write_text(
        "".join(
            f".globl {hop}\n.type {hop}, %function\n{hop}: b {onward}\n"
            for hop, onward in zip(hops, hops[1:])
        )
    )
    source = f"""void Last() {{}}
    extern "C" void {hops[0]}();
    int main() {{ {hops[0]}(); }}"""
    run(*CLANG[:2], "-c", "thunks.s")
    assert llvm_numbers(trace(*CLANG, "-g", "thunks.o", source=source)[0])["main", "0", hops[-1]]


def calling(*symbols):
    """A program that calls a function for each symbol. They are all alike."""
    text = "volatile int sink;\n"
    for i, symbol in enumerate(symbols):
        text += f'[[gnu::noinline]] void F{i}() asm("{symbol}");\nvoid F{i}() {{ sink = 1; }}\n'
    return text + "int main() {" + "".join(f"F{i}();" for i in range(len(symbols))) + "}"


RUST = {
    "_ZN4core3ptr41drop_in_place$LT$app..cold..Store$GT$xxxx17h0123456789abcdefE": (
        "core::ptr::drop_in_place<app::cold::Store>xxxx"
    ),
    "_ZN40_$LT$$RF$T$u20$as$u20$app..ehlo..Say$GT$3say17hfedcba9876543210E": (
        "<&T as app::ehlo::Say>::say"
    ),
    "_RNvNtCs1234_3app5store4open": "app::store::open",
}


def test_rust_functions_that_are_folded_keep_their_whole_names():
    flags = [*PROFILING, "-ffunction-sections", "-Wl,--icf=all"]
    found = llvm_numbers(trace(*CLANG, *flags, source=calling(*RUST))[0])
    assert {key[0]: n for key, n in found.items() if key[1] == "head"} == dict.fromkeys(RUST, 3) | {
        "main": 1
    }


def test_rust_is_demangled():
    trace(*CLANG, "-O1", source=calling(*RUST))
    assert set(RUST.values()) < {function["name"] for function in app_report()["functions"]}


LOCAL = """volatile int sink;
namespace {
struct AClassWithAVeryLongName {
  [[gnu::noinline]] void operator()(int, long, char, short) { sink = 1; }
};
struct Another { [[gnu::noinline]] void operator()() { sink = 2; } };
}
int main() {
  AClassWithAVeryLongName()(sink, sink, sink, sink);
  for (int i = 0; i < 5; ++i) Another()();
}
"""


def test_gccs_local_functions_of_one_plain_name_stay_apart():
    found = llvm_numbers(trace(*GCC, "-O1", "-g", source=LOCAL)[0])
    assert found["_ZN12_GLOBAL__N_17AnotherclEv", "head"] == 5
    assert found["_ZN12_GLOBAL__N_123AClassWithAVeryLongNameclEilcs", "head"] == 1


def test_a_long_name_keeps_its_anonymous_namespace():
    trace(*GCC, "-O1", source=LOCAL)
    text = etmprof("report", "app.data", "--symdir=symdir", "--binary=/app$").stdout
    assert "(anonymous namespace)::AClassWithAVeryLongName::operator()()" in text


@pytest.mark.parametrize("linker", ["lld", "bfd", "gold", "mold"])
def test_the_plt_is_named(linker):
    source = """#include <stdlib.h>
    int main() {
      for (int i = 0; i < 100; ++i) ::operator delete(::operator new(rand() % 8));
    }"""
    found = llvm_numbers(trace(*CLANG, "-g", f"-fuse-ld={linker}", source=source)[0])
    assert [n for key, n in found.items() if key[-1] in ("rand", "_Znwm")] == [100, 100]
    calls = {function["name"]: function["calls"] for function in app_report()["functions"]}
    assert calls["rand@plt"] == calls["operator new(unsigned long)@plt"] == 100


def test_gcc_applies_the_counts_of_a_coroutines_body():
    trace(*GCC, "-std=c++20", "-O2", "-g", source=COROUTINE)
    use = ["-O2", *advised_flags(write("gcov"), GCC)]
    run(*GCC, "-std=c++20", *use, "-fdump-ipa-afdo-details-blocks=dump", "-c", "app.cc")
    blocks = Path("dump").read_text().split("basic block")
    assert "count 73 (auto FDO)" in [block for block in blocks if "  Seldom ();" in block][-1]
