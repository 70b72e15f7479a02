"""A server's loop in which one request is slow, and what each of its calls truly cost."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tools import CLANG, TRACEGEN, build, encode, run

SLOW = 137  # In order of entry, from 1.
PROGRAM = (
    """
#include <pthread.h>
#define APART extern "C" [[gnu::noinline]]
volatile int sink;
APART void parse(int n) { for (int i = 0; i < 300 + n %% 50 * 4; ++i) sink = i; }
APART void copy_entry(int i) { for (int j = 0; j < 20; ++j) sink = i + j; }
APART void rehash() { for (int i = 0; i < 400; ++i) copy_entry(i); }
APART void insert(int n) { if (n == %d) rehash(); sink = n; }
APART void handle(int n) { parse(n); insert(n); sink = 0; }
APART void nest(int n) { if (n) nest(n - 1); sink = n; }
APART void wait_a_while() { asm volatile("mov x8, 124; svc 0" ::: "x0", "x8"); }
APART void handle_slowly(int n) { parse(n); if (n == 3) wait_a_while(); sink = 0; }
APART void thrower(int n) { if (n %% 2) throw n; sink = n; }
APART void catcher(int n) { try { thrower(n); } catch (int) { sink = 1; } }
APART void landing(int n) { sink = n; }
APART void forwards(int n) { sink = n; [[clang::musttail]] return landing(n); }
APART void shared(int n) { for (int i = 0; i < n; ++i) sink = i; }
void* work(void* first) {
  for (long n = 0; n < 40; ++n) shared(100 + 3 * (long(first) + n));
  return nullptr;
}
int main(int argc, char**) {
  for (int n = 1; n <= 200; ++n) handle(n);
  for (int n = 1; n <= 9; ++n) handle_slowly(n), catcher(n), forwards(n);
  nest(argc + 5);
  pthread_t threads[2];
  for (long i = 0; i < 2; ++i) pthread_create(&threads[i], nullptr, work, (void*)(40 * i));
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
}
"""
    % SLOW
)
TIMED = "--dialect perf --time 16 --timestamps 3".split()


class Call(NamedTuple):
    thread: int
    instructions: int
    cycles: int
    nanoseconds: int
    asleep: int


def capture_requests(folder: Path) -> None:
    flags = "-O1 -g -static -fno-optimize-sibling-calls".split()
    build(str(folder / "server"), PROGRAM, *CLANG, *flags)
    run(TRACEGEN, "capture", "--stacks", "-o", folder / "flow", "--", folder / "server")


def record_requests(folder: Path, *machine: object) -> Path:
    """No interrupt comes, unless the machine's flags ask for them."""
    calm = [] if "--interrupt" in str(machine) else ["--interrupt=100000000"]
    return encode("run", "--stacks", *calm, *machine, folder / "flow")[0]


def true_calls(name: str) -> list[Call]:
    """In the last recording that was made with --time, in order of entry."""
    symbols = subprocess.check_output(["llvm-nm-22", "symdir/target/server"], text=True)
    (address,) = [
        int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(f" {name}")
    ]
    rows = [line.split() for line in Path("run.calls").read_text().splitlines()[1:]]
    return [Call(int(row[0]), *map(int, row[3:])) for row in rows if int(row[2], 16) == address]
