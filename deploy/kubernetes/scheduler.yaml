# Jobs are claimed in the database, so more replicas are safe.
apiVersion: apps/v1
kind: Deployment
metadata: {name: lender-ops-scheduler}
spec:
  replicas: 1
  selector: {matchLabels: {app: lender-ops-scheduler}}
  template:
    metadata: {labels: {app: lender-ops-scheduler}}
    spec:
      containers:
        - name: lender-ops
          args: [serve, --only, scheduler]
          resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 4Gi}}
