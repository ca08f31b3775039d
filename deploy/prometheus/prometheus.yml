global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # One job for each pipeline. The rules expect its name to begin with "streamens".
  - job_name: streamens-payments
    dns_sd_configs:  # finds every worker of `docker compose up --scale streamens=2`
      - {names: [streamens], type: A, port: 9464}
  - job_name: streamens-payments-serve
    dns_sd_configs:
      - {names: [serve], type: A, port: 8080}
