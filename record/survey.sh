#!/bin/sh
# Prints what a diagnosis needs, as lines of KEY=VALUE. It only reads, and runs in Android's shell too.
# usage: survey.sh ROOT [PROGRAM...], where ROOT holds sys/ and proc/ and each PROGRAM is a recorder.
cd "$1" || exit
shift

# A file's first line, or nothing for anything else that is there.
show() {
  for path; do
    value=
    if [ -f "$path" ]; then
      case $path in
        # dash reads a byte at a time, and such a file gives nothing after the first read.
        proc/sys/*) value=$(cat "$path" 2>/dev/null) ;;
        *) { read -r value <"$path"; } 2>/dev/null ;;
      esac
    elif [ ! -e "$path" ] && [ ! -L "$path" ]; then
      continue
    fi
    echo "$path=$value"
  done
}

# lines KEY FILE PATTERN
lines() { [ -f "$2" ] && grep -E "$3" "$2" 2>/dev/null | head -n 40 | sed "s|^|$1=|"; }

events=sys/bus/event_source/devices
etm=$events/cs_etm
options='CONFIG_(CORESIGHT|ARM_SPE_PMU|PID_IN_CONTEXTIDR)'
show sys sys/bus/coresight sys/bus/coresight/devices/* $events/* $events/*/caps/branches \
  $etm/cpu[0-9]* $etm/sinks/* $etm/format/* $etm/events/* $etm/cpu[0-9]*/trcidr/trcidr[01248] \
  $etm/cpu[0-9]*/mgmt/trcauthstatus $etm/cpu[0-9]*/mgmt/trcdevarch $etm/cpu[0-9]*/mgmt/etmidr \
  $etm/cpu[0-9]*/ts_source \
  sys/devices/system/cpu/online sys/devices/system/cpu/offline sys/kernel/security/lockdown \
  sys/fs/selinux/enforce sys/hypervisor/type sys/class/dmi/id/product_name \
  sys/class/dmi/id/sys_vendor \
  proc/sys/kernel/perf_event_paranoid proc/sys/kernel/kptr_restrict proc/sys/kernel/arch \
  proc/sys/kernel/osrelease proc/sys/kernel/perf_event_mlock_kb \
  sys/bus/platform/devices/*spe* sys/bus/platform/drivers/arm_spe_pmu proc/cmdline \
  system/build.prop .dockerenv run/.containerenv
lines status proc/self/status '^(Uid|CapEff|Seccomp):'
lines limits proc/self/limits '^Max locked memory'
lines cpuinfo proc/cpuinfo '^(vendor_id|isa|CPU architecture)' | head -n 1
lines config "boot/config-$(cat proc/sys/kernel/osrelease 2>/dev/null)" "$options"
[ -f proc/config.gz ] && zcat proc/config.gz 2>/dev/null | grep -E "$options" | sed 's/^/config=/'

if [ $# -gt 0 ]; then
  echo "machine=$(uname -m)"
  echo "perf_harden=$(getprop security.perf_harden 2>/dev/null)"
fi
for recorder; do
  program=$(command -v "$recorder") || continue
  echo "$recorder=$program"
  echo "$recorder.header=$(od -An -tx1 -N5 "$program" 2>/dev/null | sed 's/ //g')"
  if [ "$recorder" = perf ]; then
    { perf version --build-options && perf record -h; } 2>&1 </dev/null
  else
    simpleperf help record 2>&1 </dev/null
  fi | grep -E '^perf version|AUXTRACE|buildid-mmap|--control|cs-etm|^--etm|^--aux|^-z' |
    sed "s|^|$recorder.says=|"
done
echo "end="
