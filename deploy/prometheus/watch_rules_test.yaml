# promtool test rules watch_rules_test.yaml
rule_files: [watch_rules.yaml]
evaluation_interval: 1m

tests:
  - name: reading two weeks of history, and a short restart
    interval: 1m
    input_series:
      - {series: 'up{job="streamens-watch"}', values: 1x20 0x2 1x20}
      - {series: streamens_watch_behind_seconds, values: 1200000-25000x40}
      - {series: streamens_watch_save_failures_total, values: 0x40}
      - {series: streamens_delivery_wait_seconds, values: 0x20 60 0x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 40m, exp_samples: []}

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: streamens_watch_behind_seconds, values: 60+60x40}
      - {series: streamens_watch_save_failures_total, values: 0+1x40}
      - {series: streamens_delivery_wait_seconds, values: 0+60x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamensWatchDown"}', value: 1}
          - {labels: '{alertname="StreamensWatchBehind"}', value: 1}
          - {labels: '{alertname="StreamensWatchNotSaving"}', value: 1}
          - {labels: '{alertname="StreamensPagesNotDelivered"}', value: 1}
