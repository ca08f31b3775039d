# Models live in Kafka's state topic, so workers need neither a disk nor a stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamens
  labels: {app.kubernetes.io/name: streamens}
spec:
  replicas: 2  # any beyond the input's partitions are idle
  # An old worker cannot read the snapshots of a newer checkpoint format, so the two never run together.
  strategy: {type: Recreate}
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: streamens}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamens}
    spec:
      terminationGracePeriodSeconds: 60  # to commit, and write a snapshot of each partition
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamens
          image: streamens
          args: [run, /etc/streamens/pipeline.toml]
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:  # no CPU limit: throttling shows as latency
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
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
        - name: tmp  # for numba's cache
          emptyDir: {sizeLimit: 256Mi}
