apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamens
spec:
  maxUnavailable: 1
  # No worker is ready during a Kafka outage, and that must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: streamens}
