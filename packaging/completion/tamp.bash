# shellcheck shell=bash
# Commands and flags come from `tamp` itself. Where it offers none, bash completes file names.
_tamp() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f 1)
}
complete -o default -F _tamp tamp
