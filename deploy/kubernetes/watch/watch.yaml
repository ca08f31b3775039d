apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamens-watch
  labels: {app.kubernetes.io/name: streamens-watch}
spec:
  replicas: 1  # a second would page again for everything
  serviceName: streamens-watch
  podManagementPolicy: Parallel  # or an update would wait for a pod that is not ready
  selector:
    matchLabels: {app.kubernetes.io/name: streamens-watch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamens-watch}
    spec:
      terminationGracePeriodSeconds: 120  # to write a checkpoint
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watch
          image: streamens
          args: [watch, --config, /etc/streamens/watch.toml]
          ports: [{name: http, containerPort: 9464}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamens, readOnly: true}
            - {name: secrets, mountPath: /etc/streamens-secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/streamens}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: streamens-watch}
        - name: secrets
          secret: {secretName: streamens-watch}
        - name: tmp  # the image's entry point writes there
          emptyDir: {sizeLimit: 256Mi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: streamens-watch
spec:
  publishNotReadyAddresses: true  # the page is most wanted when data has stopped
  selector: {app.kubernetes.io/name: streamens-watch}
  ports: [{name: http, port: 9464, targetPort: http}]
