# shellcheck shell=bash disable=SC2154 # await sets the figures.
scene "Without poolbudget: the arithmetic fits, and the rollout fails"
say "PostgreSQL has $slots slots for applications. A pgxpool service runs 10 replicas with a pool of 7," \
  "and a rollout adds up to 3 pods: (10 + 3) x 7 = 91, which fits."
echo
show kubectl apply -f hack/demo/manifests/api.yaml
await api
show kubectl rollout restart deployment/api
await api
expect "refusals without the operator" "refused > 0"
echo
result "PostgreSQL refused $refused connection attempts."
say "Old pods keep their connections while they drain, and Kubernetes does not count them against maxSurge."
remove api
