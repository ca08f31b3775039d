# promtool test rules rules_test.yaml
# Each case lists every alert that fires, so one that fires needlessly fails the case too.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy pipeline through a takeover, a short outage and a few bad messages
    interval: 1m
    input_series:
      - {series: 'up{job="streamens", instance="a"}', values: 1x50 0x2 1x70}
      - {series: 'up{job="another program"}', values: 0x120}
      - {series: 'streamens_healthy{job="streamens"}', values: 1x120}
      - {series: 'streamens_ready{job="streamens"}', values: 1x50 0x3 1x70}
      - {series: 'streamens_interruptions_total{job="streamens"}', values: 0x50 12x70}
      - {series: 'streamens_input_partitions{job="streamens"}', values: 1x120}
      - {series: 'streamens_partition_ready{job="streamens", instance="a", partition="0"}', values: 1x50 stale}
      - {series: 'streamens_partition_ready{job="streamens", instance="b", partition="0"}', values: _x52 0 1x70}
      - {series: 'streamens_lag_offsets{job="streamens", topic="input"}', values: 0x50 900000-10000x70}
      - {series: 'streamens_records_total{job="streamens", outcome="scored"}', values: 0+6000x120}
      - {series: 'streamens_records_total{job="streamens", outcome="rejected"}', values: 0+30x120}
      - {series: 'streamens_records_total{job="streamens", outcome="lost"}', values: 0x120}
      - {series: 'streamens_latency_seconds_bucket{job="streamens", le="0.25"}', values: 0+5990x120}
      - {series: 'streamens_latency_seconds_bucket{job="streamens", le="60.0"}', values: 0+6000x120}
      - {series: 'streamens_latency_seconds_bucket{job="streamens", le="+Inf"}', values: 0+6000x120}
      - {series: 'streamens_unusable_cells_total{job="streamens", field="optional"}', values: 0+5000x120}
      - {series: 'streamens_judged_total{job="streamens", partition="0"}', values: 0+100x120}
      - {series: 'streamens_correct_total{job="streamens", partition="0", predictor="model"}', values: 0+90x120}
      - {series: 'streamens_correct_total{job="streamens", partition="0", predictor="majority"}', values: 0+91x120}
      - {series: 'streamens_correct_total{job="streamens", partition="0", predictor="no_change"}', values: 0+80x120}
      - {series: 'streamens_labels_total{job="streamens", outcome="learnt"}', values: 0+100x120}
      - {series: 'streamens_labels_total{job="streamens", outcome="unmatched"}', values: 0+50x120}
      - {series: 'streamens_labels_total{job="streamens", outcome="early"}', values: 0+49x120}
      - {series: 'streamens_alert_budget_ratio{job="streamens"}', values: 0.001x120}
      - {series: 'streamens_anomaly_verdicts_total{job="streamens", verdict="normal"}', values: 0+5980x120}
      - {series: 'streamens_anomaly_verdicts_total{job="streamens", verdict="alert"}', values: 0+20x120}
      - {series: 'streamens_drifts_total{job="streamens", partition="0"}', values: 0x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: one partition has no owner, though two workers claim the other
    interval: 1m
    input_series:
      - {series: 'streamens_input_partitions{job="streamens"}', values: 2x10}
      - {series: 'streamens_partition_ready{job="streamens", instance="a", partition="0"}', values: 1x10}
      - {series: 'streamens_partition_ready{job="streamens", instance="b", partition="0"}', values: 1x10}
    alert_rule_test:
      - {alertname: StreamensPartitionUnscored, eval_time: 4m, exp_alerts: []}
      - alertname: StreamensPartitionUnscored
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: streamens, severity: critical}
            exp_annotations:
              summary: "streamens: no worker is scoring 1 of its partitions"
              runbook: docs/operating.md#streamenspartitionunscored

  - name: every worker has gone, and its target with it
    interval: 1m
    input_series:
      - {series: 'streamens_input_partitions{job="streamens"}', values: 1x10 stale}
      - {series: 'streamens_partition_ready{job="streamens", partition="0"}', values: 1x10 stale}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples: [{labels: '{alertname="StreamensPartitionUnscored"}', value: 1}]

  - name: one worker is down, one is stuck and one cannot reach the brokers
    interval: 1m
    input_series:
      - {series: 'up{job="streamens-payments", instance="a"}', values: 0x30}
      - {series: 'streamens_healthy{job="streamens", instance="b"}', values: 0x30}
      - {series: 'streamens_ready{job="streamens", instance="b"}', values: 0x30}
      - {series: 'streamens_healthy{job="streamens", instance="c"}', values: 1x30}
      - {series: 'streamens_ready{job="streamens", instance="c"}', values: 0x30}
      - {series: 'streamens_interruptions_total{job="streamens", instance="c"}', values: 0+2x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamensWorkerDown"}', value: 1}
          - {labels: '{alertname="StreamensWorkerStuck"}', value: 1}
          - {labels: '{alertname="StreamensWorkerNotReady"}', value: 1}
          - {labels: '{alertname="StreamensInterrupted"}', value: 1}

  - name: records are lost, on one worker before its first scrape
    interval: 1m
    input_series:
      - {series: 'streamens_records_total{job="streamens", instance="a", outcome="lost"}', values: 0x39 7x60}
      - {series: 'streamens_records_total{job="streamens", instance="b", outcome="lost"}', values: _x40 7x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 45m, exp_samples: [{labels: '{alertname="StreamensRecordsLost"}', value: 2}]}
      - {expr: *firing, eval_time: 80m, exp_samples: []}

  - name: the input outruns the workers
    interval: 1m
    input_series:
      - {series: 'streamens_lag_offsets{job="streamens", topic="input", partition="0"}', values: 0+5000x30}
      - {series: 'streamens_latency_seconds_bucket{job="streamens", le="5.0"}', values: 0+900x30}
      - {series: 'streamens_latency_seconds_bucket{job="streamens", le="60.0"}', values: 0+1000x30}
      - {series: 'streamens_latency_seconds_bucket{job="streamens", le="+Inf"}', values: 0+1000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamensFallingBehind"}', value: 1}
          - {labels: '{alertname="StreamensResultsLate"}', value: 1}

  - name: the input stops, which is not also a fault of the labels
    interval: 1m
    input_series:
      - {series: 'streamens_records_total{job="streamens", outcome="scored"}', values: 0+100x10 1000x90}
      - {series: 'streamens_records_total{job="streamens", outcome="rejected"}', values: 0x100}
      - {series: 'streamens_labels_total{job="streamens", outcome="learnt"}', values: 0+100x10 1000x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 100m, exp_samples: [{labels: '{alertname="StreamensNoRecords"}', value: 1}]}

  - name: a producer changes its format
    interval: 1m
    input_series:
      - {series: 'streamens_records_total{job="streamens", outcome="scored"}', values: 0+1000x90}
      - {series: 'streamens_records_total{job="streamens", outcome="rejected"}', values: 0x60 0+50x30}
      - {series: 'streamens_unusable_cells_total{job="streamens", field="amount"}', values: 0x60 0+1000x30}
      - {series: 'streamens_alert_budget_ratio{job="streamens"}', values: 0.001x90}
      - {series: 'streamens_anomaly_verdicts_total{job="streamens", verdict="normal"}', values: 0+1000x90}
      - {series: 'streamens_anomaly_verdicts_total{job="streamens", verdict="alert"}', values: 0x60 0+30x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="StreamensRecordsRejected"}', value: 1}
          - {labels: '{alertname="StreamensFieldBroken"}', value: 1}
          - {labels: '{alertname="StreamensAnomalyBurst"}', value: 1}

  - name: amounts come in cents, and another field was soon mended
    interval: 1m
    input_series:
      - {series: 'streamens_field_broken{job="streamens", partition="0", field="amount"}', values: 1x20}
      - {series: 'streamens_field_broken{job="streamens", partition="0", field="card"}', values: 1x3 0x16}
    promql_expr_test:
      - expr: ALERTS{alertname="StreamensFieldBroken", alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="StreamensFieldBroken", alertstate="firing", field="amount", job="streamens", severity="warning"}'
            value: 1

  - name: labels stop finding their records
    interval: 1m
    input_series:
      - {series: 'streamens_records_total{job="streamens", outcome="scored"}', values: 0+100x90}
      - {series: 'streamens_labels_total{job="streamens", outcome="learnt"}', values: 0+100x10 1000x80}
      - {series: 'streamens_labels_total{job="streamens", outcome="unmatched"}', values: 0x10 0+100x80}
      - {series: 'streamens_labels_total{job="streamens", outcome="early"}', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="StreamensLabelsStopped"}', value: 1}
          - {labels: '{alertname="StreamensLabelsUnmatched"}', value: 1}

  - name: one model drifts and falls behind, and another has too few labels to tell
    interval: 1m
    input_series:
      - {series: 'streamens_drifts_total{job="streamens", partition="0"}', values: 0x40 1x20}
      - {series: 'streamens_judged_total{job="streamens", partition="0"}', values: 0+100x60}
      - {series: 'streamens_correct_total{job="streamens", partition="0", predictor="model"}', values: 0+70x60}
      - {series: 'streamens_correct_total{job="streamens", partition="0", predictor="majority"}', values: 0+50x60}
      - {series: 'streamens_correct_total{job="streamens", partition="0", predictor="no_change"}', values: 0+80x60}
      - {series: 'streamens_judged_total{job="streamens", partition="1"}', values: 0+2x60}
      - {series: 'streamens_correct_total{job="streamens", partition="1", predictor="model"}', values: 0+1x60}
      - {series: 'streamens_correct_total{job="streamens", partition="1", predictor="majority"}', values: 0+2x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="StreamensDrift"}', value: 1}
          - {labels: '{alertname="StreamensModelBelowBaseline"}', value: 1}

  - name: one regression falls behind, one is sound, and one has too few labels to tell
    interval: 1m
    input_series:
      - {series: 'streamens_judged_total{job="streamens", partition="0"}', values: 0+100x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="0", predictor="model"}', values: 0+60x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="0", predictor="mean"}', values: 0+90x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="0", predictor="last_value"}', values: 0+50x60}
      - {series: 'streamens_intervals_total{job="streamens", partition="0", result="inside"}', values: 0+70x60}
      - {series: 'streamens_intervals_total{job="streamens", partition="0", result="above"}', values: 0+30x60}
      - {series: 'streamens_judged_total{job="streamens", partition="1"}', values: 0+100x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="1", predictor="model"}', values: 0+52x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="1", predictor="mean"}', values: 0+90x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="1", predictor="last_value"}', values: 0+50x60}
      - {series: 'streamens_intervals_total{job="streamens", partition="1", result="inside"}', values: 0+88x60}
      - {series: 'streamens_intervals_total{job="streamens", partition="1", result="above"}', values: 0+12x60}
      - {series: 'streamens_judged_total{job="streamens", partition="2"}', values: 0+2x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="2", predictor="model"}', values: 0+9x60}
      - {series: 'streamens_absolute_error_total{job="streamens", partition="2", predictor="last_value"}', values: 0+1x60}
      - {series: 'streamens_intervals_total{job="streamens", partition="2", result="inside"}', values: 0+1x60}
      - {series: 'streamens_intervals_total{job="streamens", partition="2", result="above"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="StreamensErrorAboveBaseline"}', value: 1}
          - {labels: '{alertname="StreamensIntervalsMissed"}', value: 1}
