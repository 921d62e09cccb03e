# The stateful tier freezes a job that is out of time (onTimeLimit: Suspend). Raise the limit, and it goes on:
#   kubectl patch pjob underestimated --type merge -p '{"spec": {"timeLimit": "1m"}}'
apiVersion: giveway.dev/v1
kind: PreemptibleJob
metadata: {name: underestimated}
spec:
  tier: stateful
  timeLimit: 2s
  command: [sh, -c, 'for step in 1 2 3 4; do sleep 1; echo "step $step"; done']
