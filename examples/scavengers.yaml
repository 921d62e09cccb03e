# Ten jobs of two nodes each, which fill a cluster of 20 and give way when a node is wanted.
# Apply these, then urgent.yaml, and follow them with: kubectl get pjob --watch
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-01}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-02}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-03}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-04}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-05}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-06}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-07}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-08}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-09}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
---
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: scavenger-10}
spec:
  tier: scavenger
  nodes: 2
  resources: {cpus: 32, memory: 50Gi}
  command:
    - sh
    - -c
    - |
      trap 'echo "SIGTERM on $GIVEWAY_NODE_NAME"; exit' TERM
      echo "attempt $GIVEWAY_ATTEMPT on $GIVEWAY_NODE_NAME as process $$"
      sleep 12h & wait
