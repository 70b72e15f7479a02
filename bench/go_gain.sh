#!/usr/bin/env bash
# What Go's PGO gains from our profile, on gofmt. It is trained on one file and counted on another.
# usage: go_gain.sh ETMPROF GO WORK_FOLDER
set -euo pipefail
etmprof=$1 go=$2
mkdir -p "$3" && cd "$3"
export GOARCH=arm64 CGO_ENABLED=0 GOCACHE=$PWD/cache
sources=$("$go" env GOROOT)/src

record() { # PROGRAM FILE FLAG...
  # So that one run is like the next.
  GODEBUG=asyncpreemptoff=1 GOGC=off GOMAXPROCS=1 \
    "$etmprof" record --qemu "${@:3}" -o "$1.blist" -- "./$1" "$sources/$2" >"$1.out"
}

"$go" build -pgo=off -o plain cmd/gofmt
record plain net/http/server.go --stacks
"$etmprof" profile plain.blist --for plain --format pprof -o gofmt.pgo
"$go" build -pgo="$PWD/gofmt.pgo" -o optimised cmd/gofmt
for program in plain optimised; do record "$program" runtime/proc.go; done
cmp plain.out optimised.out
