# Watches Prometheus, with no Kafka:
#   kubectl create secret generic streamens-watch --from-literal=token=$(openssl rand -hex 32)
#   kubectl apply -k deploy/kubernetes/watch
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [watch.yaml]
images:
  - name: streamens
    newName: registry.example.com/streamens  # where you pushed the image
    newTag: 0.3.0
# The map's name carries a hash of the file, so that an edit restarts the pod.
configMapGenerator:
  - name: streamens-watch
    files: [watch.toml]
