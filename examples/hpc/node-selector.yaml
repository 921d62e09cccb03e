# Waits for a node with this label, and has it to itself: kubectl label computenode node-02 disk=ssd
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: alone-on-ssd}
spec:
  nodeSelector: {disk: ssd}
  exclusive: true
  command: [printenv, GIVEWAY_NODE_NAME]
