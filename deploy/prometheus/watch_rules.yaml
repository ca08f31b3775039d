# What `streamens watch` cannot page for by itself. docs/watch.md says what to do about each.
groups:
  - name: streamens-watch
    rules:
      - alert: StreamensWatchDown
        expr: up{job="streamens-watch"} == 0 or absent(up{job="streamens-watch"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "streamens watch does not answer, so nothing is watched"

      - alert: StreamensWatchBehind
        expr: streamens_watch_behind_seconds > 900 and deriv(streamens_watch_behind_seconds[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind, and not catching up"

      - alert: StreamensWatchNotSaving
        expr: increase(streamens_watch_save_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its checkpoint"

      # These hold for `streamens notify` too.
      - alert: StreamensPagesNotDelivered
        expr: streamens_delivery_wait_seconds > 300 or increase(streamens_delivery_dropped_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "the receiver is not taking the pages of {{ $labels.instance }}"
