# One object for 20 tasks, five at a time. Each is placed, preempted and requeued alone.
#   kubectl get pjob sweep -o jsonpath='{.status.array}'
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: sweep}
spec:
  tier: scavenger
  array: {indices: "0-99:5", maxParallel: 5}
  output: sweep-%A/%a.out
  command: [sh, -c, 'echo $((GIVEWAY_ARRAY_INDEX * GIVEWAY_ARRAY_INDEX))']
