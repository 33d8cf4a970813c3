# What every pod shares.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lender-ops
          image: lender-ops
          envFrom: [{secretRef: {name: lender-ops}}]
          env:
            - name: LENDER_OPS_DATABASE_URL  # a pod must never fall back on SQLite
              valueFrom: {secretKeyRef: {name: lender-ops, key: LENDER_OPS_DATABASE_URL}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: workspace, persistentVolumeClaim: {claimName: lender-ops-workspace}}
        - {name: scratch, emptyDir: {}}
