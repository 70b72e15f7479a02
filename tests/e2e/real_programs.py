"""Real programs, from Debian's sources and packages, and something for each to do."""

import os
from pathlib import Path

from consumers import PROFILING
from tools import CLANG, need, run

DEBIAN = Path(os.environ.get("ETMPROF_DEBIAN", "/nonexistent"))
SCRIPT = """
local words, total = {}, 0
for i = 1, 300 do words[i] = string.format("%x-%d", i * 7919 % 1009, i):upper() end
table.sort(words, function(a, b) return a > b end)
local next_word = coroutine.wrap(function() for _, w in ipairs(words) do coroutine.yield(w) end end)
for _ = 1, #words do total = total + #next_word():gsub("%d+", "<%0>") end
print(total, pcall(error, "stop"))
"""
XML_USER = """#include <stdio.h>
#include <string>
#include "pugixml.hpp"
int main() {
  std::string text = "<all>";
  for (int i = 0; i < 200; ++i) text += "<a n='" + std::to_string(i * 37 % 101) + "'>x &amp; y</a>";
  pugi::xml_document document;
  document.load_string((text + "</all>").c_str());
  printf("%zu\\n", document.select_nodes("//a[@n > 50 and contains(., 'y')]").size());
  try {
    document.select_nodes("//a[");
  } catch (const pugi::xpath_exception&) {
    document.save_file("out.xml");
  }
}
"""


def real_sources(program: str) -> tuple[list[object], list[str]]:
    """What to compile, and the arguments to run it with."""
    source = need(DEBIAN / "sources" / program / "src")
    files: list[object]
    if program == "lua5.4":
        sources = sorted(set(source.glob("*.c")) - {source / "luac.c"})
        files = [word for path in sources for word in ("-xc", path)]
        arguments = ["-e", SCRIPT]
    else:
        Path("main.cc").write_text(XML_USER)
        files, arguments = ["main.cc", source / "pugixml.cpp", f"-I{source}"], []
    return files, arguments


def compile_real(program: str, compiler: list[str], flags: str) -> list[str]:
    """Builds ./app, and gives its arguments."""
    files, arguments = real_sources(program)
    level = PROFILING if compiler is CLANG else PROFILING[:2]
    run(*compiler, *level, *flags.split(), "-w", *files, "-lm", "-o", "app")
    return arguments


def profile_runtime() -> Path:
    """What clang's instrumented builds link, for AArch64."""
    return next(need(DEBIAN / "arm64-runtime").rglob("libclang_rt.profile*.a"))


def with_debians_libraries(program: str, *arguments: object) -> list[object]:
    """The command that runs a program of Debian's arm64 packages."""
    root = need(DEBIAN / "arm64")
    libraries = [root / "lib/aarch64-linux-gnu", root / "usr/lib/aarch64-linux-gnu"]
    loader, path = libraries[0] / "ld-linux-aarch64.so.1", ":".join(map(str, libraries))
    return [loader, "--library-path", path, root / "usr/bin" / program, *arguments]
