# shellcheck shell=bash
# The user whom the default namespace's jobs run as, and that user's home.

job_uid() {
  if ((EUID == 0)); then id -u nobody; else id -u; fi
}

job_gid() {
  if ((EUID == 0)); then id -g nobody; else id -g; fi
}

job_user_can_enter() {
  ((EUID != 0)) || setpriv --reuid "$(job_uid)" --regid "$(job_gid)" --clear-groups test -x "$1"
}

make_home() {
  local outside
  install -d -o "$(job_uid)" -g "$(job_gid)" -- "$dir/home"
  job_user_can_enter "$dir/home" && return
  outside=$(mktemp -d /var/tmp/giveway-home.XXXXXX)
  chmod 755 "$outside"
  mv -- "$dir/home" "$outside/home"
  ln -s -- "$outside/home" "$dir/home"
}

# Beside the home, which jobs can reach.
spool_folder() {
  realpath --canonicalize-missing -- "$dir/home/../spool"
}

bring_home_back() {
  local home
  [[ ! -d $(spool_folder) ]] || rmdir --ignore-fail-on-non-empty -- "$(spool_folder)"
  [[ -L $dir/home ]] || return 0
  home=$(readlink -- "$dir/home")
  [[ $home == /var/tmp/giveway-home.*/home ]] || return 0
  rm -- "$dir/home"
  [[ -d $home ]] || return 0 # the system clears /var/tmp of old files
  mv -T -- "$home" "$dir/home"
  rmdir -- "${home%/home}"
}
