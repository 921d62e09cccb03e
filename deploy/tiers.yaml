# Uses idle nodes for free, and starts over when they are wanted.
apiVersion: giveway.dev/v1
kind: JobTier
metadata:
  name: scavenger
spec:
  priority: 5
  onPreemption: Requeue
  usageFactor: 0
---
# For work that cannot start over: it is frozen when it is in the way, or out of time.
apiVersion: giveway.dev/v1
kind: JobTier
metadata:
  name: stateful
spec:
  priority: 10
  onPreemption: Suspend
  preempts: [scavenger]
  onTimeLimit: Suspend
---
# Never interrupted. Jobs that name no tier get this one.
apiVersion: giveway.dev/v1
kind: JobTier
metadata:
  name: normal
spec:
  priority: 50
  onPreemption: Never
  preempts: [scavenger, stateful]
  default: true
---
# Like normal, and ahead of it in the queue.
apiVersion: giveway.dev/v1
kind: JobTier
metadata:
  name: high
spec:
  priority: 100
  onPreemption: Never
  preempts: [scavenger, stateful]
