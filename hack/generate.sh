#!/usr/bin/env bash
# generate.sh [--check]: write every generated file, and with --check fail if that changed any.
#
# The markers in the Go code give config/{crd,rbac,webhook}, which the chart carries
# as they are. The chart's own templates give config/manager.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$repo"
use helm

chart=charts/poolbudget
checksums() { find api config "$chart" docs -type f -exec sha256sum {} + | sort; }
before=$(checksums)

go tool -modfile=hack/tools/go.mod controller-gen object crd:allowDangerousTypes=true paths=./api/... output:crd:dir=config/crd
go tool -modfile=hack/tools/go.mod controller-gen rbac:roleName=poolbudget webhook paths=./controllers/... paths=./internal/workload

cat config/crd/poolbudget.io_*.yaml >"$chart/generated/crd.yaml"
cp config/rbac/role.yaml "$chart/generated/roles.yaml"
cp config/webhook/manifests.yaml "$chart/generated/webhooks.yaml"

render() {
  helm template poolbudget "$chart" --namespace poolbudget-system --kube-version 1.30.0 "$@" |
    sed -e '1i # Generated from the chart by "make generate".' -e '/^$/d' -e '/managed-by: "Helm"\|helm.sh.chart:/d'
}
render --show-only=templates/{account,certificate,manager,policies,user-roles}.yaml >config/manager/manager.yaml
render --show-only=templates/claim-webhooks.yaml >config/webhook/claims.yaml

go run ./hack/driverdocs

if [[ ${1:-} == --check ]]; then
  stale=$(comm -13 <(echo "$before") <(checksums) | awk '{ print $2 }' | xargs)
  [[ -z $stale ]] || die "generated files were stale, and are now rewritten: $stale"
fi
