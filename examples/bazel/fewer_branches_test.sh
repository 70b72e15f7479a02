#!/usr/bin/env bash
# On input that no profile has seen, each build prints the same and takes fewer branches.
set -euo pipefail
tracegen=tests/tracegen/tracegen

taken_by() {
  cp "examples/bazel/$1" "$TEST_TMPDIR/program"
  "$tracegen" capture -o "$TEST_TMPDIR/flow" -- "$TEST_TMPDIR/program" 3 >"$TEST_TMPDIR/$1.txt"
  "$tracegen" count "$TEST_TMPDIR/flow" program | cut -d' ' -f2
}

plain=$(taken_by router) optimized=$(taken_by router_optimized) bolted=$(taken_by router_bolted)
echo "Taken branches: $plain plain, $optimized with the profile, $bolted after BOLT"
cd "$TEST_TMPDIR"
grep sent router.txt
cmp router.txt router_optimized.txt
cmp router.txt router_bolted.txt
((optimized < plain / 2 && bolted <= optimized))
