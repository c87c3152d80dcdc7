# These watch the agent. Alerts about people go to the alerts topic.
groups:
  - name: vitalmend
    rules:
      - alert: VitalmendDown
        expr: absent(vitalmend_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready, so no alert about anyone is being raised.

      - alert: VitalmendWorkerNotReady
        expr: vitalmend_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A worker is still joining the group or restoring, and its partitions wait.

      - alert: VitalmendStalled
        expr: vitalmend_lag_records > 0 and rate(vitalmend_latency_seconds_count[2m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Input waits, and the worker takes none of it.

      - alert: VitalmendLate
        expr: >-
          rate(vitalmend_latency_seconds_bucket{le=~"60(.0)?"}[5m]) / ignoring (le)
          rate(vitalmend_latency_seconds_count[5m]) < 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the input takes more than a minute. Add workers.

      - alert: VitalmendNoInput
        expr: sum by (job) (rate(vitalmend_readings_total[20m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No reading has reached any worker for 20 minutes. Check the feeds.

      - alert: VitalmendInputLost
        # A worker finds this as it starts, which is before its first scrape.
        expr: >-
          increase(vitalmend_expired_records_total[1h]) > 0 or
          (vitalmend_expired_records_total > 0 unless vitalmend_expired_records_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: The broker dropped input before it was read. Lengthen the topic's retention.

      - alert: VitalmendRejecting
        expr: >-
          sum by (job) (rate(vitalmend_published_total{topic="rejected"}[15m])) >
          0.05 * sum by (job) (rate(vitalmend_readings_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the input cannot be used. See vitalmend_rejections_total for why.

      - alert: VitalmendModelFailing
        expr: increase(vitalmend_model_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Gaps are left missing, or embeddings skipped, because a model fails.

      - alert: VitalmendNearlyFull
        expr: vitalmend_streams > 0.9 * vitalmend_max_streams
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker will soon reject new streams. Add workers, or raise max_streams.
