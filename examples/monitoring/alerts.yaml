groups:
  - name: muster
    rules:
      - alert: MusterHasNoLeader
        expr: absent(up{job="muster"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No muster server answers. Running jobs go on, but none starts."
      - alert: MusterCannotWrite
        expr: muster_attention{kind="storage"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The server refuses changes. `muster status` says why."
      - alert: MusterNodesDown
        expr: muster_attention{kind="nodes_down"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes are down, and nobody has drained them."
      - alert: MusterManyGpusOutOfUse
        expr: sum(muster_gpus{state=~"offline|unfit"}) / sum(muster_gpus) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPUs take no work."
      - alert: MusterUnhealthyGpus
        expr: muster_gpus_unhealthy > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.model }} GPUs are degrading or have failed."
      - alert: MusterChecksFail
        expr: muster_attention{kind=~"failing_checks|drained"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes fail a check, or were drained by muster."
      - alert: MusterGuaranteeNotMet
        expr: muster_queue_gpus_used + muster_queue_gpus_demand <= muster_queue_gpus_guaranteed
          and muster_queue_gpus_demand > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} waits for GPUs that it is guaranteed."
      - alert: MusterLongWait
        expr: muster_queue_longest_wait_seconds > 86400
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "A job in queue {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}."
      - alert: MusterAllocatedGpusIdle
        expr: sum(muster_gpus_busy) / sum(muster_gpus{state="allocated"}) < 0.2
          and sum(muster_gpus_measured) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "The allocated GPUs are only {{ $value | humanizePercentage }} busy."
      - alert: MusterBudgetNearlySpent
        expr: muster_budget_spent_ratio > 0.9
        labels: {severity: info}
        annotations:
          summary: "The budget of {{ or $labels.queue \"the cluster\" }} is {{ $value | humanizePercentage }} spent."
      - alert: MusterSlowCommits
        expr: histogram_quantile(0.99, rate(muster_commit_seconds_bucket[10m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits take {{ $value | humanizeDuration }}. Look at the store's disk."
