# The chart with its default values. Keep the namespace: the webhooks name it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- ../crd
- ../rbac
- ../manager
- ../webhook
images:
- {name: poolbudget, newName: poolbudget, newTag: dev}
