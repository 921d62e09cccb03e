# Eight pieces of work in room for four. A step that does not fit yet waits its turn.
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: task-farm}
spec:
  nodes: 2
  tasks: {count: 4, cpus: 1, memory: 256Mi}
  script: |
    #!/bin/sh
    for piece in 1 2 3 4 5 6 7 8; do
      srun -N1 -n1 --exact sh -c "echo begin $piece; sleep 1; echo end $piece" &
    done
    wait
