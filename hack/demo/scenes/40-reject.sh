# shellcheck shell=bash
scene "What cannot fit is rejected when it is applied"
say "A reporting service asks for 6 replicas with a pool of at least 10."
echo
if show kubectl apply -f hack/demo/manifests/reports.yaml; then
  die "the demo expected this deploy to be rejected"
fi
