#!/usr/bin/env bash
# Runs a link command with the flags that etmprof gives for that very command.
# usage: link.sh ETMPROF profile=[FILE] order=[FILE] COMMAND...
set -euo pipefail
etmprof=$1 profile=${2#profile=} order=${3#order=}
shift 3

# The inputs say nothing of how it links, and may be too many for one argument.
command='' previous=''
for word; do
  [[ $word == *.[oa] && $previous != -Xlinker ]] || command+="${word@Q} "
  previous=$word
done

flags=$("$etmprof" flags ${profile:+"$profile"} ${order:+"$order"} --compiler "$command")
# An order alone does not make a build traceable.
[[ -n $profile || -z $order ]] || flags+=" $("$etmprof" flags --compiler "$command")"
eval "exec \"\$@\" $flags"
