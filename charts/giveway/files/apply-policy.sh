#!/bin/sh
# Applies the files PLURAL.NAME of this folder. Of the objects that other values of the chart had made, it deletes
# the tiers, pools and licences, takes the people out of the accounts, and ends the nodes' right to speak for users.
# Exits with 2 if the API server finds one invalid.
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

for file in jobtiers.* computepools.* licenses.* accounts.* computenodes.*; do
  [ -e "$file" ] || continue
  call PATCH "${file%%.*}/${file#*.}?fieldManager=giveway-chart&force=true" \
    --header 'Content-Type: application/apply-patch+yaml' --data-binary "@$file"
  echo "applied $file"
done

left_out="labelSelector=giveway.dev/chart-policy,giveway.dev/chart-policy!=$(cat digest)"
for plural in jobtiers computepools licenses; do
  call DELETE "$plural?$left_out"
done

# release PLURAL SPEC_PATCH SENTENCE: without the label, an object is the chart's no longer.
release() {
  call GET "$1?$left_out&pretty=true" \
    --header 'Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1'
  for name in $(printf '%s\n' "$answer" | sed -n 's/^        "name": "\([-a-z0-9.]*\)",$/\1/p'); do
    call PATCH "$1/$name?fieldManager=giveway-chart" --header 'Content-Type: application/merge-patch+json' \
      --data-binary '{"metadata": {"labels": {"giveway.dev/chart-policy": null}}, "spec": '"$2"'}'
    echo "$name is not in the values: $3"
  done
}

# An account's status holds its usage, so it is never deleted.
release accounts '{"members": null, "coordinators": null}' "the account has lost its members, and keeps its usage"
release computenodes '{"login": null}' "it is a login node no longer"
