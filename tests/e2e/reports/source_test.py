"""`report --annotate --source` lays counts only on the lines that ran them."""

import os
import re
import shutil
from pathlib import Path

import pytest

from consumers import PROFILING, PROGRAM, trace
from tools import CLANG, GCC, etmprof

APP = ["app.data", "--symdir=symdir", "--binary=/app$"]


def annotate(name, *flags, **options):
    return etmprof("report", *APP, "--annotate", name, "--source", *flags, **options)


def counts(name, *flags):
    """By the line's text. One that has no count is absent."""
    rows = re.findall(r"^ *([\d,]+) .{6} +\d+  (.*)", annotate(name, *flags).stdout, re.M)
    return {text.strip(): int(count.replace(",", "")) for count, text in rows}


def edit_source_and_keep_it_in(folder):
    Path(folder).mkdir()
    shutil.copy("app.cc", folder)
    Path("app.cc").write_text("\n" + PROGRAM)
    os.utime("app.cc", (2**32, 2**32))


def test_only_source_with_the_md5_that_was_compiled_gets_counts():
    trace(*CLANG, *PROFILING)
    edit_source_and_keep_it_in("old")
    Path("edited").mkdir()
    shutil.copy("app.cc", "edited")
    for flags in [], ["--source-dir=edited"]:
        assert "has changed since it was compiled" in annotate("Check", *flags, status=1).stderr
    assert counts("Check", "--source-dir=edited", "--source-dir=old")["Rare();"] == 10
    shutil.copy("old/app.cc", ".")
    assert counts("Check", "--source-dir=edited")["Rare();"] == 10


def test_without_an_md5_a_file_that_fits_wins_and_one_that_may_have_changed_is_doubted():
    trace(*GCC, "-O1", "-g")
    assert "MD5" not in annotate("Check").stderr
    edit_source_and_keep_it_in("old")
    assert "does not have Check on line" in annotate("Check", status=1).stderr
    for folders in ["old"], [".", "old"]:
        assert counts("Check", *(f"--source-dir={name}" for name in folders))["Rare();"] == 10
    Path("app.cc").write_text(PROGRAM.replace("sink = 2;", "sink = 0;"))
    os.utime("app.cc", (2**32, 2**32))
    assert "is newer than the binary" in annotate("Check").stderr
    assert counts("Check", "--source-dir=old")["Rare();"] == 10


@pytest.mark.parametrize("compiler", [GCC, [*CLANG, "-gdwarf-4"]], ids=["gcc", "dwarf4"])
def test_without_an_md5_an_edit_inside_a_function_of_a_copy_is_noticed(compiler):
    trace(*compiler, "-O1", "-g")
    call = "    Rare();\n"
    line = PROGRAM.splitlines().index(call.rstrip()) + 1
    edits = {
        "same": (PROGRAM, 0, ""),
        "blank": (PROGRAM.replace(call, "\n" + call), 1, f"has no code on line {line},"),
        "comment": (PROGRAM.replace(call, "    // Why.\n" + call), 1, f"no code on line {line},"),
        "short": (PROGRAM[: PROGRAM.index(call)] + "}}", 1, "ends before line"),
        "statement": (PROGRAM.replace(call, "    sink = 0;\n" + call), 0, "does not fit the code"),
    }
    for folder, (text, _, _) in edits.items():
        Path(folder).mkdir()
        Path(folder, "app.cc").write_text(text)
    for folder in edits:  # What is still at the compile path fits better.
        assert counts("Check", f"--source-dir={folder}")["Rare();"] == 10
    Path("app.cc").unlink()
    for folder, (_, status, sign) in edits.items():
        said = annotate("Check", f"--source-dir={folder}", status=status).stderr
        assert sign in said and ("--source-dir" in said) == bool(sign)


def test_a_member_on_the_line_after_its_class_is_not_doubted():
    source = """struct Box { int Get(); };
    int Box::
    Get() { return 0; }
    int main() { return Box().Get(); }"""
    trace(*GCC, "-O0", "-g", source=source)
    assert "--source-dir" not in annotate("Box::Get").stderr


@pytest.mark.parametrize("after", ["", "sink = 3;"], ids=["copied", "shared"])
def test_a_call_that_was_merged_with_another_does_not_get_its_count(after):
    source = f"""volatile int sink, failures;
    [[gnu::noinline]] void Note(int x) {{ sink = x; }}
    [[gnu::noinline]] void Handle(int x) {{
      if (x < 0) {{
        failures = 1;
        Note(1);
      }} else {{
        sink = x;
        sink = 0;
        Note(2);
      }}
      {after}
    }}
    int main(int count, char**) {{
      int i = 0;
      do {{
        Handle(i * count);
        sink = 4;
      }} while (++i < 1000);
    }}"""
    trace(*CLANG, *PROFILING, "-mllvm", "-pick-merged-source-locations", source=source)
    found = counts("Handle")
    assert (found.get("Note(1);", 0), found["sink = 0;"]) == (0, 1000)
    assert counts("main")["Handle(i * count);"] == 1000


def test_a_call_that_a_switch_loops_back_to_keeps_its_count():
    cases = "".join(f"case {n}: s{n} = {n}; break;\n" for n in range(8))
    source = f"""volatile int turn, {", ".join(f"s{n}" for n in range(8))};
    [[gnu::noinline]] int Next() {{ turn = turn + 1; return turn < 100 ? turn % 8 : 9; }}
    int main() {{
      turn = 0;
      for (;;) {{
        const int next = Next();
        switch (next) {{
          {cases} default: return 0;
        }}
      }}
    }}"""
    trace(*CLANG, "-O1", "-g", "-mllvm", "-aarch64-min-jump-table-entries=4", source=source)
    assert counts("main")["const int next = Next();"] == 100


def test_code_that_a_body_includes_is_not_laid_on_its_lines():
    Path("body.inc").write_text("\n\nfor (int i = 0; i < 500; ++i) sink = i;\n")
    source = 'volatile int sink;\nint main() {\n  sink = 1;\n#include "body.inc"\n}\n'
    trace(*CLANG, "-O1", "-g", source=source)
    assert counts("main")["sink = 1;"] == 1


def test_a_function_that_ran_only_inlined_has_the_sum_of_its_copies():
    source = """volatile int sink;
    [[gnu::always_inline]] inline void Put(int x) {
      sink = x;
    }
    [[gnu::noinline]] void PutOne() { Put(1); }
    [[gnu::noinline]] void PutTwo() { Put(2); }
    int main() {
      for (int i = 0; i < 70; ++i) PutOne();
      for (int i = 0; i < 30; ++i) PutTwo();
    }"""
    trace(*CLANG, "-O1", "-g", source=source)
    assert counts("Put")["sink = x;"] == 100
    text = etmprof("report", *APP, "--annotate=Put").stdout
    assert "inlined, as into PutOne()" in text
    assert re.findall(r"(\d+) +\w+  str", text) == ["70", "30"]
    etmprof("decode", *APP, "-o", "flat")
    error = etmprof("report", "flat", "--symdir=symdir", "--callers=Put", status=1).stderr
    assert "Put(int) ran only inlined" in error
