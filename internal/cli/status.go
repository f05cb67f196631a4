package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/report"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	watchInterval = 2 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	command := &cobra.Command{
		Use:   "status [BUDGET]",
		Short: "Show a budget's use, waiting pods, conditions and advice",
		Example: `  kubectl poolbudget status
  kubectl poolbudget status orders --watch`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeBudgets,
		RunE: func(command *cobra.Command, names []string) error {
			cluster, err := a.cluster()
			if err != nil {
				return err
			}
			shown, err := readStatus(command.Context(), cluster, names)
			if err == nil {
				err = a.printStatus(shown, watch)
			}
			if err != nil || !watch {
				return err
			}
			return a.watchStatus(command.Context(), cluster, names, shown)
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again whenever it changes")
	return command
}

type budgetStatus struct {
	Budget  *v1alpha1.DatabaseBudget
	Waiters []inventory.Waiter
}

func readStatus(ctx context.Context, cluster inventory.Cluster, names []string) ([]budgetStatus, error) {
	budgets, err := cluster.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		budgets = slices.DeleteFunc(budgets, func(budget *v1alpha1.DatabaseBudget) bool { return budget.Name != names[0] })
		if len(budgets) == 0 {
			return nil, fmt.Errorf(`DatabaseBudget %q not found: "kubectl get databasebudgets" lists them`, names[0])
		}
	}
	// Without the right to list pods, the status still has their number.
	pods, err := cluster.Unscheduled(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	statuses := make([]budgetStatus, len(budgets))
	for i, budget := range budgets {
		own := slices.DeleteFunc(slices.Clone(pods), func(pod *workload.Pod) bool { return !slices.Contains(pod.Declaration.Budgets, budget.Name) })
		statuses[i].Budget = budget
		if statuses[i].Waiters, err = cluster.Waiters(ctx, own); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return statuses, nil
}

// watchStatus polls, since the report joins three kinds, and carries on through an outage of the API server.
func (a *app) watchStatus(ctx context.Context, cluster inventory.Cluster, names []string, shown []budgetStatus) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
		current, err := readStatus(ctx, cluster, names)
		if err != nil {
			a.warn(err.Error())
			continue
		}
		if terminal.IsInteractive(a.Out) || !slices.EqualFunc(current, shown, sameStatus) {
			if err := a.printStatus(current, true); err != nil {
				return err
			}
		}
		shown = current
	}
}

func sameStatus(a, b budgetStatus) bool {
	return a.Budget.Generation == b.Budget.Generation && equality.Semantic.DeepEqual(a.Budget.Status, b.Budget.Status) &&
		slices.EqualFunc(a.Waiters, b.Waiters, func(x, y inventory.Waiter) bool { return x.UID == y.UID && x.Reason == y.Reason })
}

func (a *app) printStatus(statuses []budgetStatus, watching bool) error {
	page, now, start := terminal.NewPage(a.Out), time.Now(), ""
	if watching {
		page.Text(terminal.Faint, "--- %s", now.Format(time.TimeOnly))
		if terminal.IsInteractive(a.Out) {
			start = clearScreen
		}
	}
	if len(statuses) == 0 {
		page.Text(terminal.Plain, `There is no DatabaseBudget yet. "kubectl poolbudget scan" proposes one.`)
	}
	for _, status := range statuses {
		report.Status(page, status.Budget, status.Waiters, now)
	}
	_, err := io.WriteString(a.Out, start+page.String())
	return err
}
