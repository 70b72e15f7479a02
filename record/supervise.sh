#!/bin/sh
# Runs a recorder until it ends, or until standard input says so: no signal crosses adb or ssh. The
# line "snapshot" sends it SIGUSR2, and any other line, or the end, SIGINT. Unless SECONDS is 0, it
# stops and starts perf's event "trace" that often, through descriptor 5, and descriptor 7 is the
# standard error for perf's command. Descriptor 8, if it is open, is that command's standard input.
# usage: supervise.sh SECONDS RECORDER...
#
# adb returns only when nothing holds the connection, so the listener must not outlive the recorder.
# And a shell makes what it runs in the background deaf to SIGINT, so the recorder is not run there.
seconds=$1
shift

# Prints the recorder's process id, and later its exit status.
run() {
  # shellcheck disable=SC2016 # They are the inner shell's.
  sh -c 'echo $$ >&3; exec "$@" 3>&-' recorder "$@" 3>&1 >&4 4>&- </dev/null
  echo $?
}

# It ends when perf has closed the pipe. perf drops a line that comes in parts, and toybox's printf
# writes a byte at a time.
flush() {
  while sleep "$seconds" && echo 'disable trace
enable trace'; do :; done
}

hide_flushes() {
  while IFS= read -r line; do
    case $line in "Event trace enabled" | "Event trace disabled") ;; *) printf '%s\n' "$line" ;; esac
  done
}

listen() {
  read -r recorder
  {
    while read -r word && [ "$word" = snapshot ]; do kill -s USR2 "$recorder"; done
    kill -s INT "$recorder"
  } <&3 >/dev/null 2>&1 4>&- &
  read -r status
  kill $! 2>/dev/null
  return "${status:-1}"
}

supervise() {
  if [ "$seconds" = 0 ]; then
    run "$@" 3<&-
  else
    { (flush 2>&- 3<&- 4>&- 6>&- 7>&- &) | run "$@" 2>&1 5<&0 >&6 3<&- 6>&- |
      hide_flushes >&2; } 6>&1 7>&2
  fi | listen
}

# mksh hands on no descriptor that `exec` opened.
if (true <&8) 2>/dev/null; then
  supervise "$@" 3<&0 4>&1
else
  supervise "$@" 3<&0 4>&1 8</dev/null
fi
