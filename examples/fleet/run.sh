#!/usr/bin/env bash
# A simulated fleet in the middle of a rollout, from its uploads to one profile.
# usage: run.sh BAZEL_BIN OUT_DIR
set -euo pipefail
here=$(dirname "$(realpath -s "$0")") bin=$(realpath -s "$1")
tracegen=$bin/tests/tracegen/tracegen

etmprof() {
  printf '\n$ etmprof%s\n' "$(printf ' %q' "$@")"
  "$bin/cli/etmprof" "$@" 2>&1
}

mkdir -p "$2" && cd "$2"
rm -rf builds devices uploads by-build
mkdir -p builds/{old,new} devices uploads

echo "Two builds of one program, and six devices that run them under QEMU (the trace is simulated)."
# compile BUILD LEVEL
compile() {
  local command=(clang++-22 --target=aarch64-linux-gnu "$2" -fuse-ld=lld -nostdlib++)
  flags=$("$bin/cli/etmprof" flags --compiler "${command[*]}")
  xargs "${command[@]}" "$here/../router.cc" -o "builds/$1/router" <<<"$flags"
}
compile old -O1
compile new -O2
for device in 1 2 3 4 5 6; do
  build=$( ((device <= 2)) && echo old || echo new)
  "$tracegen" capture -o "devices/$device.flow" -- "builds/$build/router" "$device" >/dev/null
  "$tracegen" encode -o "devices/$device" "devices/$device.flow"
  # The device has no debug info to hand, so its list keeps paths for the server to resolve.
  "$bin/cli/etmprof" decode "devices/$device.data" --binary router -o "uploads/device$device" 2>/dev/null
done

echo "One device uploads twice, and another's upload is cut short."
cp uploads/device3 uploads/device3-again
truncate -s 200 uploads/device6

etmprof merge uploads --symdir builds --stats today.json -o today.blist
etmprof merge today.blist -o by-build/
etmprof profile today.blist --symdir builds --for builds/new -o router.afdo
