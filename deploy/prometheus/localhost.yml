# For a daemon on this machine, with its default port:
#   prometheus --config.file=deploy/prometheus/localhost.yml --storage.tsdb.path=/tmp/prometheus
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["localhost:9093"]}]

scrape_configs:
  # With `--workers N`, add the ports that follow. The rules expect a job's name to begin with "streamens".
  - job_name: streamens
    static_configs: [{targets: ["localhost:9464"]}]
