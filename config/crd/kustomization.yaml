apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- poolbudget.io_databasebudgets.yaml
- poolbudget.io_poolclaims.yaml
