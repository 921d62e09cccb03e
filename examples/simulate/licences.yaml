# Both jobs name no pool, time limit or memory, so they take the default pool's. There is room for both, but only
# one licence, so the second waits for the first.
#   giveway simulate -f examples/simulate/licences.yaml
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: a}
spec: {pool: short}
status: {capacity: {cpus: 32, memory: 128Gi}}
---
apiVersion: giveway.dev/v1
kind: ComputePool
metadata: {name: short}
spec: {default: true, maxTimeLimit: 1h, defaultMemoryPerCpu: 4Gi}
---
apiVersion: giveway.dev/v1
kind: License
metadata: {name: solver}
spec: {count: 1}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: first}
spec:
  licenses: {solver: 1}
  command: [./solve]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: second}
spec:
  licenses: {solver: 1}
  command: [./solve]
