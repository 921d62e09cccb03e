# shellcheck shell=bash
# The cluster's folder: whose it is, its layout, its settings and its env file.

# What `start` and `down` need to know of `up`: the ports and the programs' folder.
declare -A setting=()

use_directory() {
  dir=$(realpath --canonicalize-missing -- "$1")
  secrets=$dir/secrets
  # Its presence marks the folder as a cluster's.
  settings_file=$dir/.giveway-cluster
}

lock_directory() {
  exec 9<"$dir"
  flock "$@" 9
}

save_settings() {
  local key
  for key in "${!setting[@]}"; do
    echo "$key=${setting[$key]}"
  done >"$settings_file"
}

load_settings() {
  local key value
  [[ -f $settings_file ]] || die "$dir is not a cluster's folder"
  [[ -O $settings_file ]] || die "the cluster in $dir belongs to $(stat --format %U -- "$settings_file")"
  while IFS='=' read -r key value; do
    setting[$key]=$value
  done <"$settings_file"
}

# Below Linux's ephemeral range, so that no outgoing connection takes the port of a stopped part.
choose_ports() {
  local names=(etcd_port etcd_peer_port apiserver_port operator_port metrics_port logs_port) name port sockets
  for _ in {1..100}; do
    port=$((10000 + SRANDOM % 22000))
    sockets=$(ss --no-header --tcp --all --numeric "sport >= :$port and sport < :$((port + ${#names[@]}))")
    [[ -z $sockets ]] || continue
    for name in "${names[@]}"; do
      setting[$name]=$((port++))
    done
    return
  done
  die "found no free ports between 10000 and 32000"
}

make_layout() {
  rm -rf -- "$dir/logs" "$dir/nodes"
  mkdir -m 700 -- "$secrets" "$dir"/{etcd,logs,nodes,parts,bin,kubectl-cache}
  ln -s -- "${tool[kubectl]}" "${tool[helm]}" "$dir/bin"
}

# Keeps what is worth reading afterwards: logs, home and nodes.
remove_layout() {
  rm -rf -- "$secrets" "${dir:?}"/{etcd,parts,bin,kubectl-cache,env,login-env}
}

write_env() {
  local metrics_url=http://127.0.0.1:${setting[metrics_port]}/metrics
  local path_prefix=${setting[programs]}:${setting[programs]%/*}/slurm/bin:$dir/bin:
  local path_suffix admin_kubeconfig=$secrets/admin.kubeconfig
  local kubectl_cache=$dir/kubectl-cache
  path_suffix=$(apptainer_path_suffix)
  cat >"$dir/env" <<SHELL
unset GIVEWAY_SOCKET
export KUBECONFIG=${admin_kubeconfig@Q}
export KUBECACHEDIR=${kubectl_cache@Q}
export GIVEWAY_METRICS_URL=${metrics_url@Q}
export PATH=${path_prefix@Q}"\$PATH"${path_suffix@Q}
SHELL
}
