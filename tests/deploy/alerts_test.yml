# For `promtool test rules`. ALERTS holds what fires, so each case also shows that nothing else does.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a sound worker raises nothing
    interval: 1m
    input_series:
      - &ready {series: 'vitalmend_ready', values: 1x90}
      - &reading {series: 'vitalmend_readings_total', values: 0+100x90}
      - &taking {series: 'vitalmend_latency_seconds_count', values: 0+100x90}
      - {series: 'vitalmend_latency_seconds_bucket{le="60.0"}', values: 0+100x90}
      - {series: 'vitalmend_lag_records', values: 20x90}
      - {series: 'vitalmend_published_total{topic="rejected"}', values: 0+1x90}
      - {series: 'vitalmend_expired_records_total', values: 0x90}
      - {series: 'vitalmend_model_failures_total', values: 3x90}
      - {series: 'vitalmend_streams', values: 500x90}
      - &room {series: 'vitalmend_max_streams', values: 1000x90}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 40m, exp_samples: []}

  - name: the only worker never gets ready
    interval: 1m
    input_series:
      - {series: 'vitalmend_ready', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="VitalmendDown"}', value: 1}
          - {labels: '{alertname="VitalmendWorkerNotReady"}', value: 1}

  - name: a worker hangs
    interval: 1m
    input_series:
      - *ready
      - {series: 'vitalmend_readings_total', values: 700x90}
      - {series: 'vitalmend_latency_seconds_count', values: 700x90}
      - {series: 'vitalmend_lag_records', values: 20x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="VitalmendNoInput"}', value: 1}
          - {labels: '{alertname="VitalmendStalled"}', value: 1}

  - name: a worker is overrun, and lost input before its first scrape
    interval: 1m
    input_series:
      - *ready
      - *reading
      - *taking
      - *room
      - {series: 'vitalmend_latency_seconds_bucket{le="60.0"}', values: 0+50x90}
      - {series: 'vitalmend_published_total{topic="rejected"}', values: 0+10x90}
      - {series: 'vitalmend_expired_records_total', values: 40x90}
      - {series: 'vitalmend_model_failures_total', values: 0+1x90}
      - {series: 'vitalmend_streams', values: 950x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="VitalmendInputLost"}', value: 1}
          - {labels: '{alertname="VitalmendLate"}', value: 1}
          - {labels: '{alertname="VitalmendModelFailing"}', value: 1}
          - {labels: '{alertname="VitalmendNearlyFull"}', value: 1}
          - {labels: '{alertname="VitalmendRejecting"}', value: 1}
