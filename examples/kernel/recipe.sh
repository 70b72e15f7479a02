#!/usr/bin/env bash
# A profile-guided build of Linux for arm64, a step at a time, in its source folder. See README.md.
# usage: recipe.sh build|record|profile|rebuild
set -euo pipefail
make=(make ARCH=arm64 LLVM=1 "-j$(nproc)")

case ${1:-} in
  build)
    scripts/config -e AUTOFDO_CLANG -e DEBUG_INFO_DWARF5 -e CORESIGHT -e CORESIGHT_SOURCE_ETM4X \
      -e CORESIGHT_LINK_AND_SINK_TMC -e CORESIGHT_TRBE -e PROC_KCORE
    "${make[@]}" olddefconfig
    "${make[@]}"
    ;;
  record) # NEEDS A MACHINE WITH TRACE that runs this kernel, under its usual load. Run it as root.
    etmprof record --kernel -a --duration 1 -o recording
    ;;
  profile)
    # The tree also holds programs for the build machine.
    find . -name vmlinux -o -name '*.ko' >kernel.binaries
    etmprof profile recording --for @kernel.binaries -o kernel.afdo
    ;;
  rebuild)
    "${make[@]}" "CLANG_AUTOFDO_PROFILE=$PWD/kernel.afdo"
    ;;
  *) sed -n 's/^# \(usage: \)/\1/p' "$0" >&2 && exit 2 ;;
esac
