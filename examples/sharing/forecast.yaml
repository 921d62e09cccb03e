# A held job does not start. Its forecast says what releasing it would do: when it would start, whom it would
# preempt, the account's fair-share factor afterwards, and whether the budget covers it.
#   kubectl get pjob what-if -o jsonpath='{.status.forecast}'
# The jobs compete on a cluster of two nodes: scripts/cluster up DIR --nodes 2
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: in-the-way}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32}
  command: [sleep, 1h]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: what-if}
spec:
  hold: true
  resources: {cpus: 32}
  timeLimit: 12h
  command: [sleep, "1"]
