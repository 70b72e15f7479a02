#!/usr/bin/env bash
# Decodes each recording, merges the branch lists, and writes an LLVM profile for each binary.
# usage: [BINARY=REGEX] pipeline.sh ETMPROF OUT_DIR SYMDIR RECORDING...
set -euo pipefail
etmprof=$1 out=$2 symdir=$3

step() {
  printf '\n$ etmprof%s\n' "$(printf ' %q' "${@#"$PWD"/}")"
  "$etmprof" "${@#"$PWD"/}" 2>&1
}

mkdir -p "$out"
rm -rf "$out/profiles"
lists=()
for recording in "${@:4}"; do
  lists+=("$out/run$((${#lists[@]} + 1)).blist")
  step decode "$recording" --symdir "$symdir" -o "${lists[-1]}"
done
step merge "${lists[@]}" -o "$out/all.blist"
step profile "$out/all.blist" --symdir "$symdir" ${BINARY:+--binary "$BINARY"} -o "$out/profiles/"
