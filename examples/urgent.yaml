# Needs one whole node for five seconds. On a full cluster one scavenger gives way, and starts again afterwards.
#   kubectl wait --for=condition=Complete pjob/urgent
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: urgent}
spec:
  tier: normal
  resources: {cpus: 32, memory: 128Gi}
  timeLimit: 10m
  command: [sh, -c, 'echo "running on $GIVEWAY_NODE_NAME"; sleep 5; echo done']
