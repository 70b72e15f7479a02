"""A program with something for each optimiser, and ways to see what became of it under QEMU."""

import json
import os
import shlex
from pathlib import Path
from typing import Any, Sequence

from counts import profgen_input, read_llvm_text
from tools import CLANG, ETMPROF, build, capture, encode, etmprof, run, taken_in

PROGRAM = """
#include <stdio.h>
volatile int sink;
static inline int Twice(int x) { sink = x; return 2 * x; }
struct Shape { virtual int Area(int) = 0; };
struct Square : Shape { int Area(int x) override { return Twice(x) * x; } } square;
struct Circle : Shape { int Area(int x) override { return 3 * x * x; } } circle;
Shape* shapes[] = {&square, &circle};
[[gnu::noinline]] int Sum(const int* values, int n) {
  int sum = 0;
  for (int i = 0; i < n; ++i) sum += values[i];
  return sum;
}
[[gnu::noinline]] int Measure(Shape* shape, int x) {
  return shape->Area(x) + 1;
}
[[gnu::noinline]] void Never() { sink = 9; }
[[gnu::noinline]] void Rare() { sink = 7; }
[[gnu::noinline]] void Check(int i) {
  if (i % 100 != 0) {
    sink = 1;
  } else {
    sink = 2;
    sink = 3;
    Rare();
  }
  if (i >= 0) {
    sink = 4;
  } else {
    Never();
    sink = 5;
  }
  if (i & 1024) {
    sink = 6;
    sink = i;
  }
  sink = 8;
}
int values[1000];
int main(int argc, char**) {
  for (int i = 0; i < 1000; ++i) {
    values[i] = Measure(shapes[i % 10 == 0], i);
    Check(i * argc);
  }
  if (argc > 5) sink = Twice(argc);
  printf("%d\\n", Sum(values, 995 + argc));
}
"""
RESULT = f"{sum((2 if i % 10 else 3) * i * i + 1 for i in range(996))}\n"
PROFILING = ["-O2", "-g", "-fdebug-info-for-profiling"]


def trace(*command: str, source: str = PROGRAM) -> tuple[Path, Path]:
    """Builds ./app, and gives its recording and truth."""
    build("app", source, *command, "-Wl,--as-needed")
    return encode("app", capture("app"))


def write(format: str, *flags: object, output: str = "profile") -> str:
    """Writes the profile of ./app's recording, and gives the messages."""
    chosen = ["--symdir", "symdir", "--binary", "/app$", "--format", format]
    return etmprof("profile", "app.data", *chosen, *flags, "-o", output).stderr


def llvm_numbers(*arguments: object) -> dict[tuple[str, ...], int]:
    result = etmprof("profile", *arguments, "--symdir", "symdir", "--format", "llvm-text", "-o-")
    return read_llvm_text(result.stdout)


def profgen(binary: Path, truth: Path) -> dict[tuple[str, ...], int]:
    """What llvm-profgen makes of QEMU's counts."""
    Path("ranges").write_text(profgen_input(truth, f"/target/{binary.name}"))
    flags = ["--up=ranges", "--use-offset=0", "--format=text", "-o", "profgen"]
    run("llvm-profgen-22", f"--binary={binary}", *flags)
    return read_llvm_text(Path("profgen").read_text())


def app_report(*flags: object) -> dict[str, Any]:
    chosen = ["--symdir", "symdir", "--binary", "/app$"]
    return dict(json.loads(etmprof("report", "app.data", *chosen, *flags, "--json").stdout))


def advice(messages: str) -> list[str]:
    """The commands that etmprof says to run."""
    lines = [line.strip() for line in messages.splitlines()]
    return [line.split(": ", 1)[1] for line in lines if line.startswith(("Use it with", "then:"))]


def advised_flags(messages: str, compiler: Sequence[str] = CLANG) -> list[str]:
    """What the advised command gives that compiler, once a shell has expanded it."""
    settings = {
        "CC": shlex.join(map(str, compiler)),
        "CFLAGS": "",
        "PATH": f"{ETMPROF.parent}:/usr/bin:/bin",
    }
    words = run("sh", "-c", f"echo {advice(messages)[0]}", env=os.environ | settings).stdout
    return words.split()[len(compiler) :]


def follow(messages: str, version: int) -> str:
    """Runs the advised commands of that BOLT, and gives what they print."""
    commands = [shlex.split(line) for line in advice(messages)]
    results = [run(f"/usr/lib/llvm-{version}/bin/{name}", *rest) for name, *rest in commands]
    return "".join(result.stdout + result.stderr for result in results)


def output_of(program: str, *arguments: object) -> str:
    return run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", f"./{program}", *arguments).stdout


def taken_branches(program: str) -> int:
    """In the program itself, as QEMU saw them. It must print the right result too."""
    assert output_of(program) == RESULT
    return taken_in(program, capture(program))


def symbols_in_order(program: str) -> list[str]:
    return [line.split()[-1] for line in run("llvm-nm-22", "-n", program).stdout.splitlines()]
