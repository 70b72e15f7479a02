#!/usr/bin/env bash
# The main job from source to optimised program, on simulated trace.
# usage: demo.sh BAZEL_BIN OUT_DIR
set -euo pipefail
here=$(dirname "$0") tracegen=$1/tests/tracegen/tracegen etmprof=$1/cli/etmprof out=$2

# compile NAME [PROFILE]
compile() {
  local command=(clang++-22 --target=aarch64-linux-gnu -O2 -fuse-ld=lld -nostdlib++)
  etmprof_flags=$("$etmprof" flags "${@:2}" --compiler "${command[*]}")
  xargs "${command[@]}" "$here/router.cc" -o "$out/$1" <<<"$etmprof_flags"
}

# trace PROGRAM SEED: leaves PROGRAM-SEED.data, its .truth, and what the program printed.
trace() {
  local run=$out/$1-$2
  "$tracegen" capture -o "$run.flow" -- "$out/$1" "$2" >"$run.txt"
  "$tracegen" encode -o "$run" --symdir "$out/symdir" "$run.flow"
}

# taken_branches PROGRAM SEED: in the program itself, as QEMU saw them.
taken_branches() {
  awk -v path="/target/$1" '$1 == "binary" && $3 == path { own = $2 }
    $1 == "branch" && $2 == own { sum += $6 } END { print sum }' "$out/$1-$2.truth"
}

mkdir -p "$out"
rm -rf "$out/symdir"
echo "Building router.cc for AArch64, and tracing two runs under QEMU (the trace is simulated)."
compile router
trace router 1
trace router 2

FOR=$out/router "$here/pipeline.sh" "$etmprof" "$out" "$out/symdir" "$out"/router-{1,2}.data

printf '\nRebuilding with the profile, and running both builds on a third input.\n'
compile router-optimised "$out/profiles/router.afdo"
trace router 3
trace router-optimised 3
cmp "$out/router-3.txt" "$out/router-optimised-3.txt"
echo "Both print: $(cat "$out/router-3.txt")"
echo "Taken branches before: $(taken_branches router 3)"
echo "Taken branches after:  $(taken_branches router-optimised 3)"
