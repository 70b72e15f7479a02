#!/usr/bin/env bash
# The main job from source to optimised program, on trace that is recorded under QEMU.
# usage: demo.sh BAZEL_BIN OUT_DIR
set -euo pipefail
here=$(dirname "$0") etmprof=$1/cli/etmprof out=$2

# compile NAME [PROFILE]
compile() {
  local command=(clang++-22 --target=aarch64-linux-gnu -O2 -fuse-ld=lld -nostdlib++)
  etmprof_flags=$("$etmprof" flags "${@:2}" --compiler "${command[*]}")
  xargs "${command[@]}" "$here/router.cc" -o "$out/$1" <<<"$etmprof_flags"
}

# record PROGRAM SEED: leaves the recording PROGRAM-SEED.data, its list, and what was printed.
record() {
  local run=$out/$1-$2
  "$etmprof" record --qemu --keep-raw "$run.data" -o "$run.blist" -- "$out/$1" "$2" \
    >"$run.txt" 2>"$run.log" || { cat "$run.log" >&2 && false; }
}

# taken_branches PROGRAM SEED: in the program itself.
taken_branches() {
  "$etmprof" dump "$out/$1-$2.blist" --binary "/$1\$" 2>/dev/null |
    awk '$1 == "branch" && $2 !~ /^outside/ { sum += $3 } END { print sum }'
}

mkdir -p "$out"
echo "Building router.cc for AArch64, and tracing two runs with etmprof record --qemu."
compile router
record router 1
record router 2

FOR=$out/router "$here/pipeline.sh" "$etmprof" "$out" "$out/router" "$out"/router-{1,2}.data

printf '\nRebuilding with the profile, and running both builds on a third input.\n'
compile router-optimised "$out/profiles/router.afdo"
record router 3
record router-optimised 3
cmp "$out/router-3.txt" "$out/router-optimised-3.txt"
echo "Both print: $(cat "$out/router-3.txt")"
echo "Taken branches before: $(taken_branches router 3)"
echo "Taken branches after:  $(taken_branches router-optimised 3)"
