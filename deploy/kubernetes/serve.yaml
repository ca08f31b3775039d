# The scoring service. It follows the workers through Kafka, and needs a token:
#   kubectl create secret generic streamens-serve --from-literal=token="$(openssl rand -hex 32)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamens-serve
  labels: {app.kubernetes.io/name: streamens-serve}
spec:
  replicas: 2  # each has every partition, so any can answer any request
  strategy:  # it writes nothing, so old and new pods may run together
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: streamens-serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamens-serve}
    spec:
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: streamens
          args: [serve, /etc/streamens/pipeline.toml]
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            preStop:  # requests keep coming until every node has heard that the pod is going
              exec: {command: [sleep, "5"]}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:  # no CPU limit: throttling shows as latency
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/streamens, readOnly: true}
            - {name: secrets, mountPath: /etc/streamens-secrets, readOnly: true}
            - {name: token, mountPath: /etc/streamens-serve, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: streamens}
        - name: secrets
          secret: {secretName: streamens, optional: true}
        - name: token
          secret: {secretName: streamens-serve}
        - name: tmp  # for numba's cache
          emptyDir: {sizeLimit: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: streamens-serve
spec:
  selector: {app.kubernetes.io/name: streamens-serve}
  ports:
    - {name: http, port: 80, targetPort: http}
