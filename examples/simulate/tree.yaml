# `science` and `teaching` have equal shares, so they take turns on the one CPU, though `science` has two accounts
# below it. Those two take turns within its half.
#   giveway simulate -f examples/simulate/tree.yaml
apiVersion: giveway.dev/v1
kind: ComputeNode
metadata: {name: a}
status: {capacity: {cpus: 1, memory: 4Gi}}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: science}
spec: {shares: 1}
---
apiVersion: v1
kind: Namespace
metadata: {name: physics}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: physics}
spec:
  parent: science
  members: [{namespace: physics, uid: 65534, gid: 65534}]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: physics, namespace: physics}
spec:
  array: {indices: "1-4"}
  timeLimit: 1h
  command: [./compute]
---
apiVersion: v1
kind: Namespace
metadata: {name: biology}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: biology}
spec:
  parent: science
  members: [{namespace: biology, uid: 65534, gid: 65534}]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: biology, namespace: biology}
spec:
  array: {indices: "1-4"}
  timeLimit: 1h
  command: [./compute]
---
apiVersion: v1
kind: Namespace
metadata: {name: teaching}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: teaching}
spec:
  shares: 1
  members: [{namespace: teaching, uid: 65534, gid: 65534}]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: teaching, namespace: teaching}
spec:
  array: {indices: "1-4"}
  timeLimit: 1h
  command: [./compute]
