# shellcheck shell=bash disable=SC2154 # await sets the figures.
scene "With poolbudget: the same rollout"
say "Installing the chart..."
helm install poolbudget charts/poolbudget -n poolbudget-system --create-namespace \
  --set image.repository=poolbudget,image.tag=dev --set 'databaseNamespaces={default}' --wait >/dev/null
show kubectl apply -f config/samples/databasebudget.yaml
kubectl wait --for=condition=Ready databasebudget/orders --timeout=60s >/dev/null
echo
say "The service joins the budget with a label and an annotation on its pod template:"
echo
grep -A 3 -F 'labels:' hack/demo/manifests/api-budgeted.yaml | sed 's/^ \{3\}//'
echo
show kubectl apply -f hack/demo/manifests/api-budgeted.yaml
await api
say "The operator sized the pools. PostgreSQL sees $(pool_sizes api)."
show kubectl rollout restart deployment/api
await api
expect "no refusal under the operator" "refused == 0"
echo
result "PostgreSQL refused $refused connection attempts, and had at most $peak connections."
say "Each new pod waited until a draining one had let go of its connections."
