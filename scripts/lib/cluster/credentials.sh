# shellcheck shell=bash
# Keys, certificates and kubeconfigs, all in DIR/secrets, which only the cluster's owner can enter.

make_key() {
  openssl ecparam -name prime256v1 -genkey -noout -out "$secrets/$1.key"
}

# make_certificate NAME SUBJECT OPENSSL_OPTION...
make_certificate() {
  make_key "$1"
  openssl req -config /dev/null -x509 -days 3650 -key "$secrets/$1.key" -out "$secrets/$1.crt" -subj "$2" \
    -addext subjectKeyIdentifier=hash "${@:3}"
}

make_authority() {
  make_certificate "$1" "/CN=$1" -addext basicConstraints=critical,CA:TRUE \
    -addext keyUsage=critical,keyCertSign,digitalSignature
}

make_kubernetes_certificate() {
  make_certificate "$@" -CA "$secrets/kubernetes-ca.crt" -CAkey "$secrets/kubernetes-ca.key" \
    -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature \
    -addext authorityKeyIdentifier=keyid
}

encoded_secret() {
  base64 --wrap 0 -- "$secrets/$1"
}

# write_kubeconfig USER FIELD...
write_kubeconfig() {
  local user=$1
  cat >"$secrets/$user.kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: giveway
contexts:
  - name: giveway
    context: {cluster: giveway, user: $user, namespace: default}
clusters:
  - name: giveway
    cluster:
      server: https://127.0.0.1:${setting[apiserver_port]}
      certificate-authority-data: $(encoded_secret kubernetes-ca.crt)
users:
  - name: $user
    user:
$(printf '      %s\n' "${@:2}")
YAML
}

make_control_plane_credentials() (
  umask 077
  make_authority kubernetes-ca
  make_kubernetes_certificate control-plane /CN=control-plane \
    -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext extendedKeyUsage=serverAuth,clientAuth
  make_kubernetes_certificate admin /O=system:masters/CN=admin -addext extendedKeyUsage=clientAuth
  make_key service-accounts
  write_kubeconfig admin "client-certificate-data: $(encoded_secret admin.crt)" \
    "client-key-data: $(encoded_secret admin.key)"
)

make_operator_credentials() (
  umask 077
  local token
  make_authority giveway-ca
  openssl rand -hex 32 | tr -d '\n' >"$secrets/join-token"
  token=$(admin_kubectl create token giveway-operator --namespace giveway-system --duration 8760h)
  write_kubeconfig operator "token: $token"
)
