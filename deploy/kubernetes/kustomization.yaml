# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - disruption-budget.yaml
images:
  - name: streamens
    newName: registry.example.com/streamens  # where you pushed the image
    newTag: 0.1.0
# The map's name carries a hash of the file, so that an edit rolls the workers.
configMapGenerator:
  - name: streamens
    files: [pipeline.toml]
