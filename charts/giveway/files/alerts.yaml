# Prometheus rules. docs/admin/monitoring.md says what to do about each.
# Gauges go through max(), so that an alert keeps its labels when another operator takes the lead.
groups:
  - name: giveway
    rules:
      - alert: GivewayNoLeader
        expr: absent(giveway_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Giveway operator leads, or none is scraped.
          description: No job can start, and requeueable jobs freeze once their nodes' leases run out.

      - alert: GivewayNodeLost
        expr: max by (node) (giveway_node_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent of {{ $labels.node }} is not connected.
          description: Check the machine and its agent, or delete the ComputeNode if it is gone for good.

      - alert: GivewayNodeProblem
        expr: max by (node) (giveway_node_problem) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A fault keeps new work off {{ $labels.node }}.
          description: kubectl get computenode {{ $labels.node }} -o wide names it.

      # One large job may evict many at once. That leaves the window before the alert would fire.
      - alert: GivewayPreemptionStorm
        expr: |
          sum(increase(giveway_preemptions_total[10m]))
            > clamp_min(count(max by (node) (giveway_node_ready)), 10)
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | printf "%.0f" }} preemptions in ten minutes, and it has gone on for twenty.'
          description: Many short jobs of a high tier may be displacing long ones. Consider minRuntime.

      - alert: GivewayMuchWorkLost
        expr: |
          sum(rate(giveway_lost_cpu_seconds_total[6h]))
            / (sum(max by (node) (giveway_node_capacity_cpus)) > 0) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the last six hours'' CPU time was thrown away.'
          description: Move long jobs that cannot checkpoint to a tier that suspends them.

      - alert: GivewayJobStarving
        expr: max by (tier) (giveway_longest_wait_seconds) > 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job of the tier {{ $labels.tier }} has waited {{ $value | humanizeDuration }} for room.
          description: Find it with giveway queue, and ask giveway why.

      - alert: GivewayBudgetNearlySpent
        expr: max by (account) (giveway_account_budget_used_ratio) >= 0.9
        for: 5m
        labels: {severity: info}
        annotations:
          summary: The account {{ $labels.account }} has spent {{ $value | humanizePercentage }} of its budget.
          description: Once it is all spent, its jobs wait until spec.budget is raised.

      - alert: GivewayCertificateNearExpiry
        expr: |
          max by (certificate) (giveway_certificate_expiry_timestamp_seconds{certificate="authority"})
            - time() < 60 * 86400
          or
          max by (certificate) (giveway_certificate_expiry_timestamp_seconds{certificate="node"})
            - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate expires in {{ $value | humanizeDuration }}.
          description: Replace the authority, or find the node that has failed to renew its certificate.

      - alert: GivewayHistoryDown
        expr: min(giveway_history_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The history takes no records.
          description: Its database is away, full or locked; the operator's log says which. Finished jobs stay in etcd meanwhile.

      - alert: GivewayRecordsDropped
        expr: max(delta(giveway_history_dropped_records[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Too many records wait for the history, and new ones are dropped.
          description: Bring its database back. Then restart the operator, so that nodes hand in the results that they kept.

      - alert: GivewayFinishedJobsPileUp
        expr: max(giveway_kept_finished_jobs) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} finished jobs stay in etcd, because they were applied with no ttlAfterFinished.'
          description: Give their manifests a ttlAfterFinished, or delete them. The history keeps their records.
