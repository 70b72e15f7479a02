#!/usr/bin/env bash
# Decodes each recording, merges the branch lists, and writes an LLVM profile for each binary.
# With FOR, it writes only those for that build, which is a file or a folder.
# usage: [FOR=BINARY] pipeline.sh ETMPROF OUT_DIR SYMDIR RECORDING...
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
step profile "$out/all.blist" --symdir "$symdir" ${FOR:+--for "$FOR"} -o "$out/profiles/"
