package forecast

import (
	"errors"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// checkClaim does for a claim in the files what admission would. Workloads in the files are checked for themselves.
func (f *Forecast) checkClaim(state *inventory.Inventory, claim inventory.Object) error {
	selected := state.SelectedBy(claim.Object)
	var inCluster []workload.Manifest
	for _, object := range selected {
		if others := slices.DeleteFunc(slices.Clone(object.Claims), func(name string) bool { return name == claim.Name }); len(others) > 0 {
			return errors.New(explain.ClaimConflict{Workload: object.Ref, Has: others[0], Other: claim.Name}.String())
		}
		if !object.InFile() && object.Template() != nil {
			inCluster = append(inCluster, object.Manifest())
		}
	}
	if err := f.report(claim, verdict.Claim(nil, claim.Object, inCluster, state.Budget, exempt)); err != nil {
		return err
	}
	for _, terms := range state.TermsOf(claim.Object) {
		if err := checkMember(state, terms); err != nil {
			return errors.New(strings.TrimPrefix(explain.Invalid{Object: claim.Ref, Problem: err}.String(), claim.String()+": "))
		}
	}
	if len(selected) == 0 {
		f.warn("%s", explain.NothingSelected{Claim: claim.Object})
	}
	return nil
}
