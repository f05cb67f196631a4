# shellcheck shell=bash disable=SC2154 # await sets the figures.
scene "Autoscalers share what is idle"
remove api worker

autoscaler() {
  echo "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: $1},
    spec: {minReplicas: 2, maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: $1}}}"
}
replicas() { kubectl get "deployment/$1" --output=jsonpath='{.spec.replicas}'; }

say "Two services with pools of 4 each get an HPA from 2 to 20 replicas. Not even one such maximum fits."
kubectl apply -f hack/demo/manifests/autoscaled.yaml >/dev/null
echo
if autoscaler storefront | show kubectl apply -f -; then
  die "the demo expected this HPA to be rejected"
fi
echo
show kubectl patch databasebudget orders --type=merge -p '{"spec":{"autoscaling":"Shared"}}'
for name in storefront checkout; do
  autoscaler "$name" | kubectl apply -f - &>/dev/null
done
echo
say "Both spike. Each asks for 20 replicas, as its HPA would."
for name in storefront checkout; do
  show kubectl scale "deployment/$name" --replicas=20
  await "$name"
  expect "$name to scale with no refusal" "refused == 0 && $(replicas "$name") > 2"
done
echo
result "They run $(replicas storefront) and $(replicas checkout) replicas on $(connections) connections. No pod waited, and PostgreSQL refused nothing."
kubectl delete hpa --all >/dev/null
remove storefront checkout
kubectl patch databasebudget orders --type=merge -p '{"spec":{"autoscaling":"Reserved"}}' >/dev/null
