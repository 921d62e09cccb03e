# 16 CPUs are kept for `astro`, so its jobs need not queue. Others may borrow them only with work that can be
# preempted: `bulk-2` cannot be, and waits.
# The jobs compete on a cluster of two nodes: scripts/cluster up DIR --nodes 2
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
kind: Reservation
metadata: {name: interactive}
spec:
  headroom: {cpus: 16}
  accounts: [astro]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: bulk-1}
spec:
  resources: {cpus: 32}
  command: [sleep, 1h]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: bulk-2}
spec:
  resources: {cpus: 32}
  command: [sleep, 1h]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: quick-look, namespace: astro}
spec:
  resources: {cpus: 16}
  output: /dev/null
  command: [sleep, "1"]
