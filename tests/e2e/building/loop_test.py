"""Build, trace, edit and build again, as the README says, with QEMU counting the branches."""

import shlex
import shutil
from pathlib import Path

import pytest
from consumers import output_of
from tools import CLANG, ETMPROF, GCC, capture, encode, etmprof, run, taken_in

HEADER = """
struct Filter { virtual unsigned Apply(unsigned) const = 0; };
unsigned Parse(const unsigned char* text, int size);
unsigned Mix(const Filter* const* filters, unsigned seed, int rounds);
const Filter* MakeFilter(int kind);
extern volatile unsigned sink;
"""
# Both libraries have a util.cc with a static Step(), whose branches go opposite ways.
PARSER = """#include "../api.h"
volatile unsigned sink;
[[gnu::noinline]] static unsigned Step(unsigned c, unsigned sum) {
  if (c > 250) {
    sink = c;
    sink = sum;
    sum ^= sink;
  }
  if (c == 7) {
    sink = 7;
    sum += sink * 3;
  }
  if (c < 252) {
    sink = sum + 1;
  } else {
    sink = 2;
    sink = sum * 5;
  }
  return sum + c;
}
unsigned Parse(const unsigned char* text, int size) {
  // EDIT
  unsigned sum = 0;
  for (int i = 0; i < size; ++i) {
    sum = Step(text[i], sum);
  }
  return sum;
}
"""
MIXER = """#include "../api.h"
#ifndef __clang__  // GCC's profile goes by name alone.
#define Step Stir
#endif
struct Usual : Filter { unsigned Apply(unsigned) const override; };
struct Rare : Filter { unsigned Apply(unsigned) const override; };
unsigned Usual::Apply(unsigned x) const {
  return x * 5 + 1;
}
unsigned Rare::Apply(unsigned x) const {
  return x * 7 + 3;
}
static const Usual usual;
static const Rare rare;
const Filter* MakeFilter(int kind) {
  return kind ? static_cast<const Filter*>(&usual) : &rare;
}
[[gnu::noinline]] static unsigned Step(unsigned c, unsigned sum) {
  if (c % 64 != 0) {
    sink = c;
    sink = sum;
  } else {
    sink = 1;
  }
  if (c % 61 == 0) {
    sink = 9;
    sum += sink;
  }
  return sum;
}
unsigned Mix(const Filter* const* filters, unsigned seed, int rounds) {
  // EDIT
  for (int i = 0; i < rounds; ++i) {
    seed = filters[i % 20]->Apply(seed);
    seed = Step(i, seed);
  }
  return seed;
}
"""
MAIN = """#include <stdio.h>
#include "api.h"
unsigned char text[20000];
int main(int count, char**) {
  const Filter* filters[20];
  for (int i = 0; i < 20; ++i) filters[i] = MakeFilter(i);
  // EDIT
  unsigned seed = count;
  for (unsigned char& c : text) {
    seed = seed * 1103515245 + 12345;
    c = seed >> 16;
  }
  printf("%u\\n", Mix(filters, Parse(text, sizeof text), 20000));
}
"""
SOURCES = {"api.h": HEADER, "parser/util.cc": PARSER, "mixer/util.cc": MIXER, "main.cc": MAIN}
EDIT = "static volatile bool debugs;\nif (debugs) {\n  sink = 0;\n}\n"
BINARIES = ["app", "libparser.so", "libmixer.so"]


def check_out(folder, edited):
    for name, text in SOURCES.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("// EDIT\n", EDIT) if name in edited else text)


def build(folder, compiler, profile=""):
    """As a script would: in a build folder, with full paths, and flags from $(...)."""
    script = f"""set -e
    top=$PWD; mkdir build; cd build
    CXX="{shlex.join(compiler)} -O2 -fPIC -fno-semantic-interposition"
    flags=$({ETMPROF} flags {shlex.quote(str(profile)) if profile else ""} --compiler "$CXX")
    $CXX $flags -c "$top/parser/util.cc" -o parser.o
    $CXX $flags -c "$top/mixer/util.cc" -o mixer.o
    $CXX $flags -shared parser.o -o libparser.so
    $CXX $flags -shared mixer.o -L. -lparser -o libmixer.so
    $CXX $flags "$top/main.cc" -L. -lparser -lmixer -Wl,-rpath,'$ORIGIN',--as-needed -o app
    """
    assert not run("bash", "-c", script, cwd=folder).stderr
    return Path(folder, "build")


def measure(built):
    """The taken branches in the program and its libraries. Leaves run.data."""
    flow = capture(built / "app")
    shutil.rmtree("symdir", ignore_errors=True)
    encode("run", flow)
    return sum(taken_in(binary, flow) for binary in BINARIES)


@pytest.mark.parametrize(
    "compiler, format, kept",
    [([*CLANG, "-flto=thin", "-Qunused-arguments"], "llvm", 0.9), (GCC, "gcov", 0.5)],
    ids=["clang-thinlto", "gcc"],
)
def test_the_gain_holds_for_four_rounds(compiler, format, kept):
    check_out("first", [])
    built = build("first", compiler)
    measure(built)

    edits, cuts = ["main.cc", "parser/util.cc", "mixer/util.cc"], []
    for round in range(4):
        profile = Path(f"round{round}.profile").absolute()
        etmprof("profile", "run.data", "--for", built, "--format", format, "-o", profile)
        folder = f"job {round}" + "/deeper" * round
        for name in f"plain{round}", folder:
            check_out(name, edits[:round])
        plain, built = build(f"plain{round}", compiler), build(folder, compiler, profile)
        assert output_of(built / "app") == output_of(plain / "app")
        cuts.append(measure(plain) - measure(built))

    assert cuts[0] > 50_000  # Of about 250,000.
    assert min(cuts[1:]) >= kept * cuts[0], cuts
