# shellcheck shell=bash
# What every script needs: strict mode, its folders, messages and help.

set -euo pipefail
shopt -s inherit_errexit nullglob

repository=$(realpath -- "$(dirname -- "${BASH_SOURCE[0]}")/../..")

# Outside the checkout, so that a new clone reuses it. Jobs run Apptainer from here as another user, who
# cannot read root's home.
cache_folder() {
  if ((EUID == 0)); then echo /var/cache/giveway; else echo "${XDG_CACHE_HOME:-$HOME/.cache}/giveway"; fi
}

note() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
  note "$@"
  exit 1
}

die_of_usage() {
  note "$* (see $0 --help)"
  exit 2
}

# A script's help is the comment under its first line.
exit_if_help_wanted() {
  if [[ ${1-} == --help || ${1-} == -h ]]; then
    sed -n '1d; /^#/!q; s/^# \?//p' "$0"
    exit 0
  fi
}

# Calls a function however the script ends, with exit_status set. A second Ctrl-C does not cut it short.
on_exit() {
  # shellcheck disable=SC2064  # the function's name is known now
  trap "exit_status=\$?; trap '' HUP INT TERM PIPE; $1" EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 141' PIPE
  trap 'exit 143' TERM
}
