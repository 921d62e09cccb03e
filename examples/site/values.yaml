# The chart's values for 20 compute nodes, one login node and three groups. docs/admin/setup.md goes through them.
image:
  repository: registry.example.org/giveway

operator:
  contact: hpc-help@example.org    # whom to ask, for someone who is in no account

agent:
  reserveCpus: 1                   # kept for the system on each compute node
  reserveMemory: 4Gi

login:
  nodes: [login-01]

accounts:
  physics:
    members: [{group: physics}]
    coordinators: [user1]          # may cancel, hold and extend the account's jobs
    shares: 3                      # entitled to three times as much as each of the others, over time
    tiers: [scavenger, stateful, normal, high]
  biology:
    members: [{group: biology}, {user: user2}]
    floor: {cpus: 64}              # its first 64 CPUs go to the front of the queue
  students:
    members: [{group: students}]
    budget: {cpuTime: 20000h}      # scavengers cost nothing, and so do not count

tiers:
  high: {restricted: true}         # only for accounts that name it, as physics does
  normal: {maxTimeLimit: 7d, maxExtension: 12h}
