# A job needs 15 minutes of CPU time and its account has 10. It is frozen until the budget is raised.
#   giveway simulate -f examples/simulate/budget.yaml
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: a}
status: {capacity: {cpus: 1, memory: 4Gi}}
---
apiVersion: v1
kind: Namespace
metadata: {name: marie}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: chemistry}
spec:
  members: [{namespace: marie, uid: 1001, gid: 1001}]
  budget: {cpuTime: 10m}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata:
  name: fold
  namespace: marie
  annotations: {giveway.dev/simulate-runtime: 15m}
spec:
  timeLimit: 1h
  command: [./fold]
---
# A later object of the same name replaces the spec.
apiVersion: giveway.dev/v1
kind: Account
metadata:
  name: chemistry
  annotations: {giveway.dev/simulate-at: 30m}
spec:
  members: [{namespace: marie, uid: 1001, gid: 1001}]
  budget: {cpuTime: 20m}
