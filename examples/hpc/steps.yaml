# The script runs once, on the first node. A bare `srun` starts every task, on all of the job's nodes.
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: steps}
spec:
  nodes: 2
  tasksPerNode: 2
  resources: {cpus: 2}
  script: |
    #!/bin/sh
    echo "the script has $SLURM_JOB_NODELIST"
    srun sh -c 'echo "rank $SLURM_PROCID on $SLURMD_NODENAME"'
