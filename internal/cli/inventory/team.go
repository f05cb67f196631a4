package inventory

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolbudget/poolbudget/internal/workload"
)

// Team is what a namespace's admin can read, with no right beyond it.
type Team struct {
	*Inventory
	Namespace string
	// Pods are those with the label, or where it has claims all, the oldest first.
	Pods    []*workload.Pod
	Waiters []Waiter
}

// Team reads the cluster's namespace. It does without the kinds that may not be read.
func (c Cluster) Team(ctx context.Context) (team *Team, err error) {
	team = &Team{Inventory: New(), Namespace: c.Namespace}
	if team.Pods, err = c.addPods(ctx, team.Inventory, c.Namespace); err != nil {
		return nil, err
	}
	if err := c.AddWorkloads(ctx, team.Inventory, c.Namespace); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	claimable, err := c.AddClaimable(ctx, team.Inventory)
	if err != nil {
		return nil, err
	}
	team.Pods = append(team.Pods, claimable...)
	slices.SortFunc(team.Pods, (*workload.Pod).Older)
	if team.Waiters, err = c.Waiters(ctx, team.Pods); apierrors.IsForbidden(err) {
		err = nil
	}
	return team, err
}
