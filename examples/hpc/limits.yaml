# A job is held to what it asked for. `greedy` fails with reason OutOfMemory, and `modest` is not disturbed.
# Limits need an agent that runs as root or has a delegated cgroup.
#   kubectl get pjob modest -o jsonpath='{.status.cpuSeconds} {.status.peakMemory}'
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: modest}
spec:
  resources: {cpus: 1, memory: 256Mi}
  command: [python3, -c, 'import time; held = b"x" * (64 << 20); time.sleep(2)']
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: greedy}
spec:
  resources: {cpus: 1, memory: 64Mi}
  command: [python3, -c, 'held = b"x" * (512 << 20)']
