apiVersion: apps/v1
kind: Deployment
metadata: {name: lender-ops-api}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector: {matchLabels: {app: lender-ops-api}}
  template:
    metadata: {labels: {app: lender-ops-api}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: lender-ops-api}}
      containers:
        - name: lender-ops
          args: [serve, --only, api, --host, 0.0.0.0, --port, "8000"]
          ports: [{name: http, containerPort: 8000}]
          resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 4Gi}}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5, periodSeconds: 5}
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}  # until the Service stops sending to it
---
apiVersion: v1
kind: Service
metadata: {name: lender-ops}
spec:
  selector: {app: lender-ops-api}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: lender-ops-api}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: lender-ops-api}}
