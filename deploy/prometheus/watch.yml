# A node_exporter and `streamens watch` on this machine, with their default ports:
#   prometheus --config.file=deploy/prometheus/watch.yml --storage.tsdb.path=/tmp/prometheus
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [watch_rules.yaml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["localhost:9093"]}]

scrape_configs:
  - job_name: node
    static_configs: [{targets: ["localhost:9100"]}]
  - job_name: streamens-watch
    honor_labels: true  # a band keeps the job and instance of its series
    static_configs: [{targets: ["localhost:9464"]}]
