#!/usr/bin/env bash
# A profile-guided build of an Android library, a step at a time. See README.md.
# usage: CXX=NDK_CLANG recipe.sh build|record|profile|rebuild
set -euo pipefail
source=$(dirname "$0")/../router.cc device=/data/local/tmp

# compile OUTPUT [PROFILE]
compile() {
  read -ra compiler <<<"${CXX:?set it to the aarch64-linux-android clang++ of the NDK}"
  compiler+=(-O2 -fPIC -shared -nostdlib++ "-Wl,-soname,librouter.so")
  mkdir -p "$(dirname "$1")"
  flags=$(etmprof flags "${@:2}" --compiler "${compiler[*]}")
  xargs "${compiler[@]}" "$source" -o "$1" <<<"$flags"
}

case ${1:-} in
  build) # Keep symbols/. The device may run a stripped copy.
    compile symbols/librouter.so
    ;;
  record) # NEEDS A ROOTED DEVICE WITH TRACE, on which the app is in use.
    adb shell simpleperf record -e cs-etm:u -a --duration 10 -o "$device/perf.data"
    adb pull "$device/perf.data"
    ;;
  profile)
    etmprof profile perf.data --for symbols -o librouter.afdo
    ;;
  rebuild)
    compile optimized/librouter.so librouter.afdo
    ;;
  *) sed -n 's/^# \(usage: \)/\1/p' "$0" >&2 && exit 2 ;;
esac
