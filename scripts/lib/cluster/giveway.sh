# shellcheck shell=bash
# The operator and the agents.

require_programs() {
  local name
  for name in giveway-operator giveway-agent; do
    [[ -x ${setting[programs]}/$name ]] && continue
    [[ -z ${GIVEWAY_BIN-} ]] || die "GIVEWAY_BIN is $GIVEWAY_BIN, which has no $name"
    "$repository/scripts/build" >&2 9<&-
  done
}

define_operator() {
  local history=(--history "sqlite:$dir/history/history.db")
  [[ " ${operator_flags[*]}" != *" --history"* ]] || history=()
  define_part operator "${setting[programs]}/giveway-operator" \
    --kubeconfig "$secrets/operator.kubeconfig" --namespace giveway-system \
    --listen "127.0.0.1:${setting[operator_port]}" --metrics-listen "127.0.0.1:${setting[metrics_port]}" \
    --logs-listen "127.0.0.1:${setting[logs_port]}" --logs-host 127.0.0.1 \
    --ca-cert "$secrets/giveway-ca.crt" --ca-key "$secrets/giveway-ca.key" \
    --join-token-file "$secrets/join-token" --lease "${option[lease]}" "${history[@]}" "${operator_flags[@]}"
}

# Apptainer's folder goes last: it holds the helpers that Apptainer needs, but also its own openssl and jq.
apptainer_path_suffix() {
  [[ -z ${tool[apptainer]-} ]] || echo ":${tool[apptainer]%/*}"
}

# define_agent NAME OPTION...
define_agent() {
  local name=$1
  define_part "$name" "PATH=${setting[programs]}:$PATH$(apptainer_path_suffix)" giveway-agent \
    --operator "127.0.0.1:${setting[operator_port]}" --ca-cert "$secrets/giveway-ca.crt" \
    --join-token-file "$secrets/join-token" --state-dir "$dir/nodes/$name" --node-name "$name" \
    --spool-dir "$(spool_folder)/$name" "${@:2}"
}

node_names() {
  part_names | sed -En '/^(node|login)-/p'
}

wait_for_operator() {
  wait_for_part operator probe "http://127.0.0.1:${setting[metrics_port]}/readyz"
}

ready_nodes() {
  admin_kubectl get computenodes --output 'jsonpath={.items[?(@.status.ready==true)].metadata.name}'
}

wait_for_nodes() {
  local deadline=$((SECONDS + ready_timeout_seconds)) ready name
  for name; do
    until [[ " ${ready-} " == *" $name "* ]]; do
      require_running "$name"
      require_running operator
      ((SECONDS < deadline)) || die_with_log "$name" "$name is not ready after $ready_timeout_seconds s"
      sleep 0.1
      ready=$(ready_nodes)
    done
  done
}

# Tells the command line where logs are served.
publish_logs_address() {
  admin_kubectl create configmap giveway --namespace kube-public --from-file "ca.crt=$secrets/giveway-ca.crt" \
    --from-literal "logsUrl=https://127.0.0.1:${setting[logs_port]}" --dry-run=client --output yaml |
    admin_kubectl replace --filename - >/dev/null
}

start_giveway() {
  local names name
  publish_logs_address
  install -d -m 711 -- "$(spool_folder)"
  define_operator
  launch_part operator
  wait_for_operator
  mapfile -t names < <(seq --format node-%02.0f "${option[nodes]}")
  for name in "${names[@]}"; do
    define_agent "$name" --cpus "${option[cpus]}" --memory "${option[memory]}" --gpus "${option[gpus]}" \
      "${agent_flags[@]}"
    launch_part "$name"
  done
  wait_for_nodes "${names[@]}"
}

start_login_node() {
  local name=login-01
  jq --null-input --arg name "$name" \
    '{apiVersion: "giveway.dev/v1", kind: "ComputeNode", metadata: {$name}, spec: {login: true}}' | apply --filename -
  define_agent "$name" --login-only --profile "$dir/nodes/profile"
  launch_part "$name"
  wait_for_nodes "$name"
  { echo 'unset KUBECONFIG' && cat -- "$dir/nodes/profile"; } >"$dir/login-env"
  chmod 644 -- "$dir/login-env"
  chmod o+x -- "$dir"
}

# Goes through every node even if one fails, to leave as little running as it can.
purge_nodes() {
  local name status=0
  for name; do
    [[ -d $dir/nodes/$name ]] || continue
    if ! "${setting[programs]}/giveway-agent" purge --state-dir "$dir/nodes/$name" \
      >>"$dir/logs/$name.log" 2>&1; then
      note "cannot purge $name, so its jobs may still be running; see $dir/logs/$name.log"
      status=1
    fi
  done
  return "$status"
}
