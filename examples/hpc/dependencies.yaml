# `analyse` waits for `prepare` to succeed. `on-failure` can then never run, and fails with reason
# DependencyNeverSatisfied instead of waiting for ever.
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: prepare}
spec:
  command: [sh, -c, 'sleep 1; seq 100 > numbers.txt']
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: analyse}
spec:
  dependsOn: [{job: prepare, condition: Succeeded}]
  command: [wc, -l, numbers.txt]
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: on-failure}
spec:
  dependsOn: [{job: prepare, condition: Failed}]
  command: [echo, there is nothing to analyse]
