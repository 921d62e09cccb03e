# The job gets GPUs that no other job holds, and keeps them while it is frozen.
# The local cluster can declare some: scripts/cluster up DIR --gpus 2
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: two-gpus}
spec:
  resources: {cpus: 4, gpus: 2}
  command: [printenv, CUDA_VISIBLE_DEVICES]
