# For a Prometheus inside the cluster, whose service account may list pods.
global:
  # The dashboard's rates span four times the data source's 15 s, and need two scrapes in that time.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: streamens
    kubernetes_sd_configs:
      # Pods, and not a service's endpoints: a worker that is not ready is the one to watch.
      - role: pod
        selectors:
          - {role: pod, label: app.kubernetes.io/name=streamens}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
  - job_name: streamens-serve
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: app.kubernetes.io/name=streamens-serve}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: http, action: keep}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
