"""Go takes the pprof profile for its PGO, and goroutines have whole stacks."""

import os
import re
import shutil
from pathlib import Path

from consumers import advice, write
from tools import etmprof, from_conda_forge, run

PROGRAM = """package main

type Shape interface{ Area(int) int }
type Square struct{}
type Strip struct{}

func (Square) Area(x int) int { return x * x }
func (Strip) Area(x int) int  { return x + 3 }

var shapes = []Shape{Square{}, Strip{}}

//go:noinline
func deep(n int) int {
    var room [64]int
    if room[n%64] = n; n == 0 {
        return bottom()
    }
    return deep(n-1) + room[1]
}

//go:noinline
func bottom() int { return len(shapes) }

//go:noinline
func measure(i int) int {
    return shapes[min(1, max(0, i%10-8))].Area(i)
}

func work(done chan int) {
    sum := deep(40) // This makes the stack grow.
    for i := 0; i < 50000; i++ {
        sum += measure(i)
    }
    done <- sum
}

func main() {
    done := make(chan int)
    go work(done)
    println(<-done)
}
"""


def test_go_builds_with_it(monkeypatch):
    go = from_conda_forge("ETMPROF_GO", "bin/go")
    for name, value in dict(GOARCH="arm64", CGO_ENABLED="0", GODEBUG="asyncpreemptoff=1").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GOCACHE", os.path.abspath("cache"))
    Path("app.go").write_text(PROGRAM)
    run(go, "build", "-o", "app", "app.go")
    monkeypatch.setenv("GOMAXPROCS", "1")  # So the goroutine ends before the program does.
    etmprof("record", "--qemu", "--stacks", "-o", "app.data", "./app")
    Path("symdir").mkdir()
    shutil.copy("app", "symdir")

    write("folded")
    stacks = re.findall(r"(?m)^(.*main\.(?:bottom|Square\.Area)) ", Path("profile").read_text())
    whole = {re.sub(r"(main\.deep;)+", "main.deep;", s) for s in stacks if "[unknown]" not in s}
    # A busy machine can make it wait at any time, so only its last stretch is sure to be whole.
    assert whole - {"main.main.gowrap1;main.work;main.deep;main.bottom"} == {
        "main.main.gowrap1;main.work;main.measure;main.(*Square).Area;main.Square.Area"
    }

    (command,) = advice(write("pprof"))
    remarks = run(go, *command.split()[1:], "-gcflags=-m", "-o", "better", "app.go").stderr
    assert re.search(r"app.go:26:\d+: PGO devirtualizing .*Square", remarks)
