# `large` is promised both nodes in an hour. `hopeful` might need four, but starts in the gap all the same, and
# is requeued if it is still there when `large` can start. To see that, end `first`: kubectl delete pjob first
# The jobs compete on a cluster of two nodes: scripts/cluster up DIR --nodes 2
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: first}
spec:
  resources: {cpus: 32}
  timeLimit: 1h
  command: [sleep, 59m]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: large}
spec:
  nodes: 2
  resources: {cpus: 32}
  timeLimit: 1h
  command: [sleep, "1"]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: hopeful}
spec:
  resources: {cpus: 32}
  timeLimit: 4h
  opportunistic: true
  command: [sh, -c, 'echo "attempt $GIVEWAY_ATTEMPT"; exec sleep 2h']
