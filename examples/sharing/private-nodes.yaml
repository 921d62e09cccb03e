# `astro` owns node-01. Others may use it with jobs that can be preempted, and give way to any job of the owner's:
#   kubectl patch pjob -n astro owner --type merge -p '{"spec": {"hold": false}}'
# Deleting a ComputeNode revokes its agent, so undo this with `kubectl edit`, not with `kubectl delete -f`.
apiVersion: v1
kind: Namespace
metadata: {name: astro}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: astro}
spec:
  members: [{namespace: astro, uid: 65534, gid: 65534, home: /tmp}]
---
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: node-01}
spec:
  pool: astro
  owners: [astro]
  guestMemory: 64Gi # a frozen guest keeps its memory, so the other half stays free for the owner
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: guest}
spec:
  tier: stateful
  pools: [astro]
  resources: {cpus: 32, memory: 50Gi}
  timeLimit: 12h
  command: [sleep, 11h]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: owner, namespace: astro}
spec:
  tier: stateful
  hold: true
  pools: [astro]
  resources: {cpus: 32, memory: 60Gi}
  output: /dev/null
  command: [sleep, "1"]
