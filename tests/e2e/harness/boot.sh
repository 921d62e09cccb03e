#!/usr/bin/env bash
# Process 1 of a test's machine, in namespaces that machine.py has just made.
#
#   boot.sh FOLDER        the host's files, with a /run, /var/lib and /var/log of its own; then it idles
#   boot.sh FOLDER ROOT   ROOT's files, with FOLDER shared; then it becomes systemd

set -euo pipefail
folder=$1 root=${2-}
((BASHPID == 1)) || exit 1 # anywhere else, the mounts below would be the host's

# Mounted anew, each hierarchy shows only the machine's own cgroup and what is beneath it.
mount_cgroups() {
  local hierarchies type options target
  hierarchies=$(findmnt --raw --noheadings --types cgroup,cgroup2 --output FSTYPE,FS-OPTIONS,TARGET)
  umount --recursive /sys/fs/cgroup
  mount -t sysfs -o ro sysfs "$root/sys"
  mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
  while read -r type options target; do
    mkdir "$root$target"
    mount -t "$type" -o "$(sed -E 's/,release_agent=[^,]*//' <<<"$options")" "$type" "$root$target"
  done <<<"$hierarchies"
}

# The kernel's settings belong to the host.
protect_kernel_settings() {
  mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
}

boot_for_kubelet() {
  local path
  mount_cgroups
  protect_kernel_settings
  mount --bind /proc/sys/net /proc/sys/net # this network namespace's own
  mount -o remount,bind,rw /proc/sys/net
  # A kubelet insists on writing these, so it gets copies. It also reads the node's users and name.
  for path in /proc/sys/{vm/{overcommit_memory,panic_on_oom},kernel/{panic,panic_on_oops,keys/root_max*}} \
    /etc/{passwd,group,hosts}; do
    cat "$path" >"$folder/${path##*/}"
    chmod 644 "$folder/${path##*/}"
    mount --bind "$folder/${path##*/}" "$path"
  done
  for path in /var/{lib,log,tmp}; do
    mkdir -p "$folder$path"
    mount --bind "$folder$path" "$path"
  done
  mount -t tmpfs -o mode=755 tmpfs /run
  mount -t tmpfs tmpfs /dev/shm
  mount --make-rshared /
  touch "$folder/booted"
  sleep infinity &
  wait # and collect orphans meanwhile
}

boot_systemd() {
  local device
  mount --bind "$root" "$root"
  mount -t proc proc "$root/proc"
  protect_kernel_settings
  mount_cgroups
  mount -t tmpfs -o mode=755 tmpfs "$root/dev"
  for device in null zero full random urandom tty; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
  done
  mkdir -p "$root$folder"
  mount --bind "$folder" "$root$folder"
  cd "$root"
  pivot_root . mnt
  umount --lazy /mnt
  touch "$folder/booted"
  exec setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-net_admin,-mknod \
    env -i container=giveway-test /lib/systemd/systemd
}

umask 022
if [[ -n $root ]]; then boot_systemd; else boot_for_kubelet; fi
