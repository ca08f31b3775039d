# For the alerts of `streamens notify` and of ../prometheus/rules.yaml.
global:
  resolve_timeout: 5m  # an incident's alert outlives the notifier by this long; keep it above a minute

route:
  receiver: tickets
  group_by: [alertname, job]
  routes:
    - matchers: [alertname = StreamensIncident]
      # Not by severity: the group would report the warning as resolved when its incident turns critical.
      group_by: [alertname, pipeline]
      receiver: pager
    - matchers: [severity = critical]
      receiver: pager

# These send nothing until you add your pagerduty_configs, slack_configs or the like.
receivers:
  - name: pager
  - name: tickets
