# shellcheck shell=bash
# The cluster's processes. A part's command line is recorded once, so it starts the same way every time.

readonly ready_timeout_seconds=120 stop_timeout_seconds=15

# define_part NAME COMMAND...
define_part() {
  printf '%s\0' "${@:2}" >"$dir/parts/$1.command"
}

is_part() {
  [[ $1 != */* && -e $dir/parts/$1.command ]]
}

part_names() {
  local file
  for file in "$dir"/parts/*.command; do
    file=${file##*/}
    echo "${file%.command}"
  done
}

# Ids are reused; an id with its start time and the boot's id is not. Fails for a process that has ended.
process_identity() {
  local pid=$1 stat fields boot_id
  { read -r stat <"/proc/$pid/stat"; } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  local state=${fields[0]} threads=${fields[17]} start_time=${fields[19]}
  # A zombie holds its ports until its last thread has gone.
  [[ $state != Z || $threads -gt 1 ]] || return 1
  read -r boot_id </proc/sys/kernel/random/boot_id
  echo "$pid $start_time $boot_id"
}

is_running() {
  local recorded
  [[ -s $dir/parts/$1.identity ]] || return 1
  read -r recorded <"$dir/parts/$1.identity"
  [[ $(process_identity "${recorded%% *}") == "$recorded" ]]
}

launch_part() {
  local name=$1 command
  mapfile -d '' command <"$dir/parts/$name.command"
  # Bash makes background commands ignore SIGINT, and jobs would inherit that. Descriptor 9 is DIR's lock.
  setsid env --default-signal --chdir / --unset KUBECONFIG "${command[@]}" \
    </dev/null >>"$dir/logs/$name.log" 2>&1 9<&- &
  process_identity $! >"$dir/parts/$name.identity" || die_with_log "$name" "$name exited at once"
  echo $! >"$dir/$name.pid"
  disown $!
}

signal_part() {
  local name=$1 signal=$2 pid
  is_running "$name" || return 0
  read -r pid _ <"$dir/parts/$name.identity"
  kill -s "$signal" "$pid" 2>/dev/null || ! is_running "$name"
}

wait_until_ended() {
  local name=$1 deadline=$2
  while is_running "$name"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

stop_parts() {
  local name deadline=$((SECONDS + stop_timeout_seconds))
  for name; do
    signal_part "$name" TERM
    signal_part "$name" CONT # a process stopped by SIGSTOP cannot act on SIGTERM
  done
  for name; do
    if ! wait_until_ended "$name" "$deadline"; then
      note "$name is still running $stop_timeout_seconds s after SIGTERM; killing it"
      signal_part "$name" KILL
      wait_until_ended "$name" $((SECONDS + stop_timeout_seconds)) || die "$name survived SIGKILL"
    fi
    rm -f -- "$dir/$name.pid" "$dir/parts/$name.identity"
  done
}

die_with_log() {
  local log=$dir/logs/$1.log
  note "$2. The end of $log:"
  tail -n 20 -- "$log" | sed 's/^/    /' >&2
  exit 1
}

require_running() {
  is_running "$1" || die_with_log "$1" "$1 exited"
}

# wait_for_part NAME CHECK...
wait_for_part() {
  local name=$1 deadline=$((SECONDS + ready_timeout_seconds)) answer
  until answer=$("${@:2}" 2>&1); do
    require_running "$name"
    ((SECONDS < deadline)) ||
      die_with_log "$name" "$name is not ready after $ready_timeout_seconds s${answer:+ ($answer)}"
    sleep 0.1
  done
}
