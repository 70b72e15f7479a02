"""Which functions `diff` and `report` take for one."""

import json
from pathlib import Path

from tools import CLANG, build, capture, encode, etmprof

LOOP = "[[gnu::noinline]] %s(int n) { for (int i = 0; i < n; ++i) sink = i; }\n"
SINK = "extern volatile int sink;\n"


def moved(*arguments):
    found = json.loads(etmprof("diff", *arguments, "--binary=/app$", "--json").stdout)
    return found["overlap"], {f["name"]: f["new"] - f["old"] for f in found["functions"]}


def test_functions_that_one_build_folds_are_compared_together():
    main = "volatile int sink; int main() { Alpha(900); Beta(700); }"
    for name, flags in ("old", []), ("new", ["-Wl,--icf=all"]):
        source = SINK + LOOP % "void Alpha" + LOOP % "void Beta" + main
        build("app", source, *CLANG, "-O1", "-ffunction-sections", *flags)
        encode(name, capture("app"))
        Path("symdir").rename(name)
    overlap, changes = moved("old.data", "new.data", "--symdir=old", "--symdir=new")
    assert overlap > 0.999 and max(map(abs, changes.values())) < 0.001


def test_static_namesakes_of_one_build_are_compared_apart():
    Path("other.cc").write_text(SINK + LOOP % "static void Help" + "void Other(int n) { Help(n); }")
    main = "volatile int sink; void Other(int);"
    main += "int main(int n, char**) { Help(n * n * n * 900); Other(7200 / n / n / n); }"
    build("app", SINK + LOOP % "static void Help" + main, *CLANG, "-O1", "other.cc")
    encode("old", capture("app"))
    encode("new", capture("app", "x"))
    changes = moved("old.data", "new.data", "--symdir=symdir")[1]
    assert changes["Help(int) #2"] * changes["Help(int)"] < -0.5


def test_a_function_is_annotated_with_its_inlined_copies():
    source = """volatile int sink;
    void Put(int x) { sink = x; }
    void (*volatile put)(int) = Put;
    int main() { put(1); for (int i = 0; i < 1000; ++i) Put(i); }"""
    build("app", source, *CLANG, "-O1", "-g")
    asked = encode("run", capture("app"))[0], "--symdir=symdir", "--annotate=Put", "--json"
    annotations = json.loads(etmprof("report", *asked).stdout)["annotations"]
    assert [each["source"][0]["count"] for each in annotations] == [1, 1000]
