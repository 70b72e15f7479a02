"""A program whose argument says how often one branch goes each way."""

import shutil
from collections import Counter

from counts import read_truth
from tools import CLANG, build, capture, encode

SWITCH = """
#include <stdlib.h>
volatile int sink;
[[gnu::noinline]] void Left() { for (int i = 0; i < 9; ++i) sink = i; }
[[gnu::noinline]] void Right() { for (int i = 0; i < 9; ++i) sink = -i; }
[[gnu::noinline]] void Choose(int i, int lefts) {
  if (i % 10 < lefts)
    Left();
  else
    Right();
  sink = 0;
}
int main(int, char** argv) {
  for (int i = 0, lefts = atoi(argv[1]); i < 1000; ++i) Choose(i, lefts);
}
"""


def run_of(name: str, lefts: int, *flags: str, source: str = SWITCH) -> Counter[int]:
    """Records NAME.data, and gives the true count of each instruction."""
    build("app", source, *CLANG, "-g", "-nostdlib++", *flags)
    shutil.copy("app", f"{name}.elf")
    return read_truth(encode(name, capture("app", lefts))[1])["/target/app"].instructions
