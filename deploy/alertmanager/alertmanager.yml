# For the alerts of `streamens watch`, `streamens notify` and ../prometheus/rules.yaml.
route:
  receiver: tickets
  group_by: [alertname, job]
  routes:
    - matchers: [alertname = StreamensIncident]
      # A group for each incident: an alert that joins another's group waits, and may end unsent.
      # Not by severity: the group would report the warning as resolved when its incident turns critical.
      group_by: [alertname, pipeline, partition, incident]
      group_wait: 5s       # an incident's series are grouped already
      group_interval: 15s  # how soon a rise to critical is sent
      receiver: pager
    - matchers: [severity = critical]
      receiver: pager

# These send nothing until you add your pagerduty_configs, slack_configs or the like.
receivers:
  - name: pager
  - name: tickets
