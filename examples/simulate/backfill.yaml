# A wide job waits for both nodes until 1h. Of the later jobs, only those that end by then go before it.
#   giveway simulate -f examples/simulate/backfill.yaml --html backfill.html
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: a}
status: {capacity: {cpus: 8, memory: 32Gi}}
---
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: b}
status: {capacity: {cpus: 8, memory: 32Gi}}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: first}
spec:
  resources: {cpus: 8}
  timeLimit: 1h
  command: [./solve]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: wide
  annotations: {giveway.dev/simulate-at: 5m}
spec:
  nodes: 2
  resources: {cpus: 8}
  timeLimit: 30m
  command: [./solve]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: long
  annotations: {giveway.dev/simulate-at: 10m}
spec:
  resources: {cpus: 4}
  timeLimit: 1h
  command: [./solve]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: short
  annotations: {giveway.dev/simulate-at: 10m}
spec:
  array: {indices: 1-4}
  resources: {cpus: 4}
  timeLimit: 20m
  command: [./solve]
