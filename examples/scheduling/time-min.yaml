# `large` is promised both nodes in an hour, which leaves a gap on one. `flexible` would like four hours but
# accepts less, so it starts now and is told that it has the whole gap.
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
metadata: {name: flexible}
spec:
  resources: {cpus: 32}
  timeLimit: 4h
  timeMin: 10m
  command: [sh, -c, 'echo "granted $GIVEWAY_TIME_LIMIT seconds"']
