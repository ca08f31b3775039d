# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - notify.yaml  # leave it out if nothing is to be paged
  # - serve.yaml  # the scoring service; make its token first, as that file says
images:
  - name: streamens
    newName: registry.example.com/streamens  # where you pushed the image
    newTag: 0.3.0
# The map's name carries a hash of the file, so that an edit restarts the pods.
configMapGenerator:
  - name: streamens
    files: [pipeline.toml]
