# Every replica needs the same settings, lottery secret and reports.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: lender-ops-workspace}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 50Gi}}
---
# A place to copy lender-ops.toml to, and to run commands in.
apiVersion: apps/v1
kind: Deployment
metadata: {name: lender-ops-tools}
spec:
  replicas: 1
  selector: {matchLabels: {app: lender-ops-tools}}
  template:
    metadata: {labels: {app: lender-ops-tools}}
    spec:
      containers:
        - name: lender-ops
          command: [tini, --, sleep, infinity]
          resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 4Gi}}
