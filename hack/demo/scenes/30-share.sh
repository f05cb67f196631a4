# shellcheck shell=bash disable=SC2154 # await sets the figures.
scene "A second workload gets its share"
say "A worker with 2 replicas asks for a pool between 3 and 6."
echo
show kubectl apply -f hack/demo/manifests/worker.yaml
await worker
expect "the worker to connect" "refused == 0 && $(connections worker) >= 6"
kubectl wait --for=condition=Ready databasebudget/orders --timeout=60s >/dev/null
echo
kubectl get databasebudget orders --output=go-template='{{range .status.workloads -}}
  {{printf "   %-7s up to %2d pods, each new one with a pool of %d\n" .name .peakPods (index .pools 0).size}}
{{- end}}'
echo
result "PostgreSQL sees $(pool_sizes worker) for the worker, and $(pool_sizes api) for the service."
