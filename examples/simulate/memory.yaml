# Three nodes are full of jobs that ask for 120Gi each. An urgent job needs 100Gi on all of them, and each victim
# goes only as far down the ladder as it must: `lean` is frozen, `heavy` goes to swap, and `saver` is dumped.
#
#   giveway simulate -f examples/simulate/memory.yaml --html memory.html
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: a}
status: {capacity: {cpus: 32, memory: 128Gi}}
---
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata:
  name: b
  annotations: {giveway.dev/simulate-swap-rate: 2Gi}
status: {capacity: {cpus: 32, memory: 128Gi, swap: 256Gi}}
---
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata:
  name: c
  annotations: {giveway.dev/simulate-swap-rate: 2Gi}
status: {capacity: {cpus: 32, memory: 128Gi}}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: lean
  annotations: {giveway.dev/simulate-memory-used: 20Gi}
spec:
  tier: stateful
  nodeNames: [a]
  resources: {cpus: 32, memory: 120Gi}
  timeLimit: 20m
  command: [./model]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: heavy
  annotations: {giveway.dev/simulate-memory-used: 110Gi}
spec:
  tier: stateful
  nodeNames: [b]
  resources: {cpus: 32, memory: 120Gi}
  timeLimit: 20m
  command: [./model]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: saver
  annotations: {giveway.dev/simulate-memory-used: 110Gi}
spec:
  tier: stateful
  checkpoint: true
  resources: {cpus: 32, memory: 120Gi}
  timeLimit: 20m
  command: [./model]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: urgent
  annotations: {giveway.dev/simulate-at: 5m}
spec:
  tier: high
  nodes: 3
  resources: {cpus: 32, memory: 100Gi}
  timeLimit: 10m
  command: [./forecast]
