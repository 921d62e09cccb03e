# A tier that is requeued and one that is frozen, at equal priority, below a tier that preempts both.
# Neither low tier disturbs the other, and nothing is ever time-sliced.
# The jobs compete on a cluster of two nodes: scripts/cluster up DIR --nodes 2
apiVersion: giveway.dev/v1
kind: JobTier
metadata: {name: restartable}
spec: {priority: 20, onPreemption: Requeue}
---
apiVersion: giveway.dev/v1
kind: JobTier
metadata: {name: freezable}
spec: {priority: 20, onPreemption: Suspend}
---
apiVersion: giveway.dev/v1
kind: JobTier
metadata: {name: top}
spec: {priority: 200, preempts: [restartable, freezable]}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: starts-over}
spec:
  tier: restartable
  resources: {cpus: 32}
  command: [sh, -c, 'echo "attempt $GIVEWAY_ATTEMPT"; exec sleep 1h']
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: carries-on}
spec:
  tier: freezable
  resources: {cpus: 32}
  command: [sh, -c, 'echo "attempt $GIVEWAY_ATTEMPT"; exec sleep 1h']
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: needs-both-nodes}
spec:
  tier: top
  nodes: 2
  resources: {cpus: 32}
  dependsOn: [{job: starts-over, condition: Started}, {job: carries-on, condition: Started}]
  command: [sleep, "2"]
