# Within a tier, jobs are ordered by their account's shares against its recent usage. A floor overrides that:
# however much `astro` has used, its first 8 CPUs go to the front, and displace jobs of the same tier.
#   kubectl patch pjob -n astro within-floor --type merge -p '{"spec": {"hold": false}}'
# The jobs compete on a cluster of two nodes: scripts/cluster up DIR --nodes 2
apiVersion: v1
kind: Namespace
metadata: {name: physics}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: physics}
spec:
  members: [{namespace: physics, uid: 65534, gid: 65534, home: /tmp}]
  shares: 3
  limit: {cpus: 320}
---
apiVersion: v1
kind: Namespace
metadata: {name: astro}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: astro}
spec:
  members: [{namespace: astro, uid: 65534, gid: 65534, home: /tmp}]
  shares: 1
  floor: {cpus: 8}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: fills-the-cluster, namespace: physics}
spec:
  tier: stateful
  nodes: 2
  resources: {cpus: 32}
  output: /dev/null
  command: [sleep, 1h]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: within-floor, namespace: astro}
spec:
  tier: stateful
  hold: true
  resources: {cpus: 8}
  output: /dev/null
  command: [sleep, "1"]
