package forecast

import (
	"errors"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// CheckProposed says why a claim for a workload would be refused whatever the room, without adding it to the inventory.
func CheckProposed(state *inventory.Inventory, proposed *v1alpha1.PoolClaim, of workload.Ref) error {
	claim, err := workload.ClaimKind.Read(proposed)
	if err != nil {
		return err
	}
	selected := workload.Manifest{Object: state.Objects[of].Object, Template: state.Template(of)}
	if judged := verdict.Claim(nil, claim.Object, []workload.Manifest{selected}, state.Budget, exempt); judged.Refused() {
		return errors.New(strings.TrimSuffix(judged.Refusal.String(), "."))
	}
	return state.Resolve(claim.Ref, claim.Declaration, proposed.Spec.Budget).Problem
}
