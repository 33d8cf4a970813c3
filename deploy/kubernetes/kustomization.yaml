# It needs a Secret named lender-ops, with LENDER_OPS_DATABASE_URL. Give newName the image's place in your registry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workspace.yaml, api.yaml, scheduler.yaml]
images:
  - {name: lender-ops, newName: lender-ops, newTag: 0.5.0}
patches:
  - path: pod.yaml
    target: {kind: Deployment}
