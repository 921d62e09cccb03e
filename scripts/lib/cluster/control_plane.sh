# shellcheck shell=bash
# etcd, kube-apiserver and the objects that Giveway needs in them.

# With heaps this small, Go's default spends much of each request on collecting garbage.
readonly lazy_collector=GOGC=400

admin_kubectl() {
  "$dir/bin/kubectl" --kubeconfig "$secrets/admin.kubeconfig" --cache-dir "$dir/kubectl-cache" \
    --request-timeout 30s "$@"
}

# Jobs can reach loopback ports too, so etcd asks for a certificate.
define_etcd() {
  local clients=https://127.0.0.1:${setting[etcd_port]} peers=https://127.0.0.1:${setting[etcd_peer_port]}
  local certificate=$secrets/control-plane.crt key=$secrets/control-plane.key ca=$secrets/kubernetes-ca.crt
  define_part etcd "$lazy_collector" etcd --data-dir "$dir/etcd" --logger zap \
    --listen-client-urls "$clients" --advertise-client-urls "$clients" \
    --listen-peer-urls "$peers" --initial-advertise-peer-urls "$peers" --initial-cluster "default=$peers" \
    --cert-file "$certificate" --key-file "$key" --client-cert-auth --trusted-ca-file "$ca" \
    --peer-cert-file "$certificate" --peer-key-file "$key" --peer-client-cert-auth \
    --peer-trusted-ca-file "$ca" \
    --heartbeat-interval 20 --election-timeout 100 --experimental-watch-progress-notify-interval 5s
}

define_apiserver() {
  local certificate=$secrets/control-plane.crt key=$secrets/control-plane.key ca=$secrets/kubernetes-ca.crt
  define_part apiserver "$lazy_collector" "${tool[kube-apiserver]}" \
    --etcd-servers "https://127.0.0.1:${setting[etcd_port]}" \
    --etcd-cafile "$ca" --etcd-certfile "$certificate" --etcd-keyfile "$key" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "${setting[apiserver_port]}" \
    --tls-cert-file "$certificate" --tls-private-key-file "$key" --client-ca-file "$ca" \
    --authorization-mode RBAC --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$secrets/service-accounts.key" \
    --service-account-signing-key-file "$secrets/service-accounts.key" \
    --service-cluster-ip-range 10.96.0.0/24 --endpoint-reconciler-type none \
    --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true \
    --shutdown-watch-termination-grace-period 1s
}

probe() {
  curl --fail --silent --show-error --noproxy '*' --max-time 5 --output /dev/null "$@"
}

probe_control_plane() {
  probe --cacert "$secrets/kubernetes-ca.crt" --cert "$secrets/admin.crt" --key "$secrets/admin.key" \
    "https://127.0.0.1:$1"
}

wait_for_etcd() {
  wait_for_part etcd probe_control_plane "${setting[etcd_port]}/health"
}

wait_for_apiserver() {
  wait_for_part apiserver probe_control_plane "${setting[apiserver_port]}/readyz"
}

default_account() {
  jq --null-input --argjson uid "$(job_uid)" --argjson gid "$(job_gid)" --arg home "$(realpath "$dir/home")" \
    '{apiVersion: "giveway.dev/v1", kind: "Account", metadata: {name: "default"},
      spec: {members: [{namespace: "default", $uid, $gid, $home}]}}'
}

# Server-side, because the API server holds each plain create for two seconds while its CRD is new.
apply() {
  admin_kubectl apply --server-side "$@" >/dev/null
}

apply_manifests() {
  local kinds
  apply --filename "$repository/crds" --filename "$repository/deploy/rbac.yaml"
  kinds=$(admin_kubectl get customresourcedefinitions --output 'jsonpath={.items[*].metadata.name}')
  wait_for_part apiserver admin_kubectl get "${kinds// /,}"
  default_account | apply --filename="$repository/deploy/"{tiers,policies,signing}.yaml --filename -
}

start_control_plane() {
  make_control_plane_credentials
  define_etcd
  define_apiserver
  launch_part etcd
  wait_for_etcd
  launch_part apiserver
  wait_for_apiserver
  apply_manifests
}
