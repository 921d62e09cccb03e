# The job needs over three minutes of CPU time and its account has one. When that is spent the job is frozen, not
# killed. Raise the budget, and the same processes go on:
#   kubectl patch account trial --type merge -p '{"spec": {"budget": {"cpuTime": "1h"}}}'
apiVersion: v1
kind: Namespace
metadata: {name: trial}
---
apiVersion: giveway.dev/v1
kind: Account
metadata: {name: trial}
spec:
  members: [{namespace: trial, uid: 65534, gid: 65534, home: /tmp}]
  budget: {cpuTime: 1m, onExhaustion: Suspend}
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: over-budget, namespace: trial}
spec:
  resources: {cpus: 32}
  output: /dev/null
  command: [sh, -c, 'for second in 1 2 3 4 5 6; do sleep 1; done']
