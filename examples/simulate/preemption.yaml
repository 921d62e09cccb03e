# An urgent job needs all three nodes: two scavengers are requeued, and a stateful job is frozen.
#   giveway simulate -f examples/simulate/preemption.yaml --html preemption.html
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: a}
status: {capacity: {cpus: 32, memory: 128Gi}}
---
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: b}
status: {capacity: {cpus: 32, memory: 128Gi}}
---
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: c}
status: {capacity: {cpus: 32, memory: 128Gi}}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: climate
  annotations: {giveway.dev/simulate-runtime: 12m}
spec:
  tier: stateful
  resources: {cpus: 32}
  timeLimit: 1h
  command: [./climate]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: quick-to-stop
  annotations:
    giveway.dev/simulate-runtime: 8m
    giveway.dev/simulate-stop-delay: 1s
spec:
  tier: scavenger
  resources: {cpus: 32}
  command: [./sweep]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: slow-to-stop
  annotations:
    giveway.dev/simulate-runtime: 6m
    giveway.dev/simulate-stop-delay: 5m  # cut to the tier's grace period of 30s
spec:
  tier: scavenger
  resources: {cpus: 16}
  command: [./sweep]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: urgent
  annotations:
    giveway.dev/simulate-at: 4m
    giveway.dev/simulate-runtime: 5m
spec:
  tier: high
  nodes: 3
  resources: {cpus: 32}
  timeLimit: 10m
  command: [./detect]
