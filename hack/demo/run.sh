#!/usr/bin/env bash
# The demo: starts the local cluster, and plays each file of scenes/ in it, in order.
# With KEEP=1 the cluster stays up afterwards.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/../lib.sh"
cd "$repo"

if [[ ! ${POOLBUDGET_NODE:-} ]]; then
  echo "Starting a real Kubernetes node and a real PostgreSQL server..."
  [[ ${KEEP:-0} != 0 ]] || exec hack/cluster.sh run hack/demo/run.sh
  hack/cluster.sh up
  trap 'echo "
The cluster is still up. As root:
  hack/cluster.sh exec kubectl get databasebudgets,pods -A
  hack/cluster.sh exec bash      a shell with kubectl, helm and psql
  hack/cluster.sh down           removes it"' EXIT
  hack/cluster.sh exec hack/demo/run.sh
  exit
fi

# shellcheck source=hack/demo/stage.sh
source hack/demo/stage.sh
start_postgres
scenes=(hack/demo/scenes/*.sh)
for file in "${scenes[@]}"; do
  # shellcheck source=/dev/null # Each scene is checked by itself.
  source "$file"
done
echo
say "Done in $SECONDS s. The manifests are in hack/demo/manifests."
