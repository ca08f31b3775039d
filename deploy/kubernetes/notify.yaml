# Sends incidents to Alertmanager. Its place in the topic is kept in Kafka, and it listens on no port.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamens-notify
  labels: {app.kubernetes.io/name: streamens-notify}
spec:
  replicas: 1  # more share the topic's partitions, and take over from each other
  selector:
    matchLabels: {app.kubernetes.io/name: streamens-notify}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamens-notify}
    spec:
      terminationGracePeriodSeconds: 60  # to finish a request, and commit
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: notify
          image: streamens
          args: [notify, /etc/streamens/pipeline.toml]
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamens, readOnly: true}
            - {name: secrets, mountPath: /etc/streamens-secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: streamens}
        - name: secrets
          secret: {secretName: streamens, optional: true}
        - name: tmp  # the image's entry point writes there
          emptyDir: {sizeLimit: 256Mi}
