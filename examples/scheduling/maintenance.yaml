# A Reservation for no account keeps its nodes empty. Given a start, it lets in only jobs that end by then.
# This one lasts until you delete it: kubectl delete reservation new-disks
# The jobs compete on a cluster of two nodes: scripts/cluster up DIR --nodes 2
apiVersion: giveway.dev/v1
kind: Reservation
metadata: {name: new-disks}
spec:
  nodes: [node-02]
  # start: "2030-01-31T08:00:00Z"
  # end: "2030-01-31T12:00:00Z"
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: on-one-node}
spec:
  command: [sh, -c, 'echo "$GIVEWAY_NODE_NAME"']
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: on-two-nodes}
spec:
  nodes: 2
  command: [sh, -c, 'echo "$GIVEWAY_NODE_NAME"']
