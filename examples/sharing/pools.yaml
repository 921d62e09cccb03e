# A job runs in any pool that it lists. One that can never fit it is passed over, as `fast` is until it has a node:
#   kubectl patch computenode node-02 --type merge -p '{"spec": {"pool": "fast"}}'
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: either-pool}
spec:
  pools: [fast, compute]
  command: [sh, -c, 'echo "$GIVEWAY_NODE_NAME"']
