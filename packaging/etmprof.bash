# shellcheck shell=bash
# Completion for bash, and for zsh after bashcompinit. The words come from etmprof's own help.
_etmprof() {
  local word=${COMP_WORDS[COMP_CWORD]} words=''
  if ((COMP_CWORD == 1)); then
    words=$("$1" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --format ]]; then
    words=$("$1" profile --format '?' 2>&1 | sed -n 's/.*{\(.*\)}.*/\1/p' | tr , ' ')
  elif [[ $word == -* ]]; then
    words=$("$1" "${COMP_WORDS[1]}" --help-all 2>/dev/null | grep '^  -' | grep -o -- '--[a-z0-9-]*')
  fi
  # shellcheck disable=SC2207 # The words have no spaces, and zsh has no mapfile.
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _etmprof etmprof
