# A pipeline is a Prometheus job whose name begins with "streamens".
# Each alert has a paragraph, under its own name, in the runbook of docs/operating.md.
groups:
  - name: streamens
    rules:
      # Remembered for a day, because when every worker has gone nobody is left to report it.
      - record: job:streamens_input_partitions:max
        expr: |
          max by (job) (streamens_input_partitions)
          or max by (job) (max_over_time(streamens_input_partitions[1d]))
      # `max` first: during a takeover, two workers may report one partition.
      - record: job:streamens_partition_ready:sum
        expr: |
          sum by (job) (max by (job, partition) (streamens_partition_ready))
          or 0 * job:streamens_input_partitions:max
      - record: job_topic:streamens_lag_offsets:sum
        expr: sum by (job, topic) (max by (job, topic, partition) (streamens_lag_offsets))
      - record: job:streamens_records_scored:rate5m
        expr: sum by (job) (rate(streamens_records_total{outcome="scored"}[5m]))
      - record: job_field:streamens_unusable_cells:ratio_rate5m
        expr: |
          sum by (job, field) (rate(streamens_unusable_cells_total{field!="(other)"}[5m]))
          / on (job) group_left () (job:streamens_records_scored:rate5m > 0)

      - alert: StreamensPartitionUnscored
        expr: job:streamens_input_partitions:max - job:streamens_partition_ready:sum > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: no worker is scoring {{ $value }} of its partitions"
          runbook: docs/operating.md#streamenspartitionunscored

      - alert: StreamensWorkerStuck
        expr: streamens_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: the loop of {{ $labels.instance }} has stopped"
          runbook: docs/operating.md#streamensworkerstuck

      # The loss is found as a worker starts, often before its first scrape, so a new series counts too.
      - alert: StreamensRecordsLost
        expr: |
          increase(streamens_records_total{outcome="lost"}[30m]) > 0
          or (streamens_records_total{outcome="lost"} > 0 unless streamens_records_total{outcome="lost"} offset 30m)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }}: Kafka deleted records before they were scored"
          runbook: docs/operating.md#streamensrecordslost

      - alert: StreamensWorkerDown
        expr: up{job=~"streamens.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} does not answer"
          runbook: docs/operating.md#streamensworkerdown

      - alert: StreamensWorkerNotReady
        expr: streamens_ready == 0 and streamens_healthy == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} is still connecting or restoring"
          runbook: docs/operating.md#streamensworkernotready

      - alert: StreamensInterrupted
        expr: increase(streamens_interruptions_total[10m]) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.instance }} keeps having to reconnect"
          runbook: docs/operating.md#streamensinterrupted

      - alert: StreamensFallingBehind
        expr: job_topic:streamens_lag_offsets:sum > 10000 and deriv(job_topic:streamens_lag_offsets:sum[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanize }} offsets of {{ $labels.topic }} behind, and not gaining"
          runbook: docs/operating.md#streamensfallingbehind

      - alert: StreamensResultsLate
        expr: histogram_quantile(0.99, sum by (job, le) (rate(streamens_latency_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: 1 result in 100 takes over {{ $value | humanizeDuration }}"
          runbook: docs/operating.md#streamensresultslate

      - alert: StreamensNoRecords
        expr: job:streamens_records_scored:rate5m == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: nothing has been scored for half an hour"
          runbook: docs/operating.md#streamensnorecords

      - alert: StreamensRecordsRejected
        expr: |
          sum by (job) (rate(streamens_records_total{outcome="rejected"}[5m]))
          / sum by (job) (rate(streamens_records_total{outcome=~"scored|rejected"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanizePercentage }} of messages go to the dead-letter topic"
          runbook: docs/operating.md#streamensrecordsrejected

      # The second test is for a pipeline that predicts nothing, and so has no streamens_field_broken.
      - alert: StreamensFieldBroken
        expr: |
          max by (job, field) (streamens_field_broken) > 0
          or (
            job_field:streamens_unusable_cells:ratio_rate5m > 0.5
            and avg_over_time(job_field:streamens_unusable_cells:ratio_rate5m[1d] offset 30m) < 0.1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.field }} is missing, or unlike its earlier values"
          runbook: docs/operating.md#streamensfieldbroken

      # Two points over a thousand labels: less than that is within chance.
      - alert: StreamensModelBelowBaseline
        expr: |
          (
            max by (job, partition) (
              sum by (job, partition, predictor) (increase(streamens_correct_total{predictor!="model"}[1h]))
            )
            - sum by (job, partition) (increase(streamens_correct_total{predictor="model"}[1h]))
          )
          / (sum by (job, partition) (increase(streamens_judged_total[1h])) > 1000) > 0.02
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: partition {{ $labels.partition }} trails a baseline by {{ $value | humanizePercentage }}"
          runbook: docs/operating.md#streamensmodelbelowbaseline

      # The same for a regression. On a random walk nothing beats the last value, so a tenth is allowed.
      - alert: StreamensErrorAboveBaseline
        expr: |
          sum by (job, partition) (increase(streamens_absolute_error_total{predictor="model"}[1h]))
          > 1.1 * min by (job, partition) (
            sum by (job, partition, predictor) (increase(streamens_absolute_error_total{predictor!="model"}[1h]))
          )
          and sum by (job, partition) (increase(streamens_judged_total[1h])) > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the error of partition {{ $labels.partition }} is over a tenth above a baseline's"
          runbook: docs/operating.md#streamenserrorabovebaseline

      - alert: StreamensIntervalsMissed
        expr: |
          sum by (job, partition) (increase(streamens_intervals_total{result="inside"}[1h]))
          / (sum by (job, partition) (increase(streamens_intervals_total[1h])) > 1000) < 0.8
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: the 90% intervals of partition {{ $labels.partition }} hold {{ $value | humanizePercentage }} of labels"
          runbook: docs/operating.md#streamensintervalsmissed

      - alert: StreamensLabelsStopped
        expr: |
          sum by (job) (increase(streamens_labels_total{outcome="learnt"}[1h])) == 0
          and sum by (job) (increase(streamens_labels_total{outcome="learnt"}[1d])) > 0
          and job:streamens_records_scored:rate5m > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: records are coming, but no label has been learnt for an hour"
          runbook: docs/operating.md#streamenslabelsstopped

      # An early label is counted as unmatched first, and again as early when its record comes.
      - alert: StreamensLabelsUnmatched
        expr: |
          sum by (job) (increase(streamens_labels_total{outcome="unmatched"}[30m]))
          - sum by (job) (increase(streamens_labels_total{outcome="early"}[30m]))
          > 20 + 0.1 * sum by (job) (increase(streamens_labels_total{outcome="learnt"}[30m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanize }} labels in half an hour found no record"
          runbook: docs/operating.md#streamenslabelsunmatched

      # The 20 keeps a few alerts on a quiet stream from counting as a burst.
      - alert: StreamensAnomalyBurst
        expr: |
          sum by (job) (increase(streamens_anomaly_verdicts_total{verdict="alert"}[10m]))
          > 20 + 10 * max by (job) (streamens_alert_budget_ratio)
            * sum by (job) (increase(streamens_anomaly_verdicts_total[10m]))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }}: {{ $value | humanize }} anomalies in ten minutes, over ten times the budget"
          runbook: docs/operating.md#streamensanomalyburst

      - alert: StreamensDrift
        expr: sum by (job, partition) (increase(streamens_drifts_total[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }}: the error of partition {{ $labels.partition }} has risen"
          runbook: docs/operating.md#streamensdrift
