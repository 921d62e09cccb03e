#!/bin/sh
# Applies the files jobtiers.NAME and accounts.NAME of this folder, then deletes the tiers and accounts that
# other values of the chart had made. Exits with 2 if the API server finds one invalid.
set -eu

credentials=/var/run/secrets/kubernetes.io/serviceaccount
case $KUBERNETES_SERVICE_HOST in
  *:*) host="[$KUBERNETES_SERVICE_HOST]" ;;
  *) host=$KUBERNETES_SERVICE_HOST ;;
esac

# call METHOD TARGET [CURL_OPTION]...
call() {
  method=$1 target=$2
  shift 2
  # A CRD or a role that has only just been made takes a moment to have effect.
  for _ in $(seq 60); do
    # The token goes through a pipe, because a command line can be read by everyone on the node.
    answer=$(sed 's/^/Authorization: Bearer /' "$credentials/token" |
      curl --silent --show-error --max-time 30 --noproxy '*' --cacert "$credentials/ca.crt" --header @- \
        --write-out '\n%{http_code}' --request "$method" "$@" \
        "https://$host:$KUBERNETES_SERVICE_PORT/apis/giveway.dev/v1/$target") || true
    case $(printf '%s\n' "$answer" | tail -n 1) in
      2??) return ;;
      400 | 422) fail 2 ;;
      500) case $answer in *'typed patch object'*) fail 2 ;; esac ;; # a field of the wrong name or type
    esac
    sleep 1
  done
  fail 1
}

fail() {
  printf 'cannot %s %s: %s\n' "$method" "${target%%\?*}" "$answer" >&2
  exit "$1"
}

for file in jobtiers.* accounts.*; do
  [ -e "$file" ] || continue
  call PATCH "${file%%.*}/${file#*.}?fieldManager=giveway-chart&force=true" \
    --header 'Content-Type: application/apply-patch+yaml' --data-binary "@$file"
  echo "applied $file"
done

for kind in accounts jobtiers; do
  call DELETE "$kind?labelSelector=giveway.dev/chart-policy,giveway.dev/chart-policy!=$(cat digest)"
done
