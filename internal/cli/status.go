package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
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
		Long: `Show each budget's use, waiting pods, conditions and advice. With -n, or
without the right to read budgets, show one namespace's claims and workloads.`,
		Example: `  kubectl poolbudget status
  kubectl poolbudget status orders --watch
  kubectl poolbudget status -n shop`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeBudgets,
		RunE: func(command *cobra.Command, names []string) error {
			cluster, err := a.cluster()
			if err != nil {
				return err
			}
			budgets := budgetReader{Cluster: cluster, names: names}
			read := func() (statusView, error) {
				operator, err := cluster.Operator(command.Context())
				if err != nil {
					return nil, err
				}
				if len(names) > 0 || !command.Flags().Changed("namespace") {
					if view, err := budgets.read(command.Context(), operator); !apierrors.IsForbidden(err) {
						return view, err
					}
				}
				team, err := cluster.Team(command.Context())
				return func(page *terminal.Page, now time.Time) { report.Team(page, team, operator, now) }, err
			}
			shown, err := read()
			if err == nil {
				err = a.printStatus(shown, watch)
			}
			if err != nil || !watch {
				return err
			}
			return a.watchStatus(command.Context(), read, shown)
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again whenever it changes")
	return command
}

// statusView writes what was read.
type statusView func(page *terminal.Page, now time.Time)

func (v statusView) at(now time.Time) string {
	var page terminal.Page
	v(&page, now)
	return page.String()
}

// budgetReader lists the running pods again only once a budget has changed, since they are many.
type budgetReader struct {
	inventory.Cluster
	names []string
	// running was read at these versions of the budgets.
	running  inventory.Running
	versions []string
}

func (r *budgetReader) readRunning(ctx context.Context, budgets []*v1alpha1.DatabaseBudget) (inventory.Running, error) {
	var versions []string
	for _, budget := range budgets {
		versions = append(versions, budget.ResourceVersion)
	}
	if !slices.Equal(versions, r.versions) {
		running, err := r.Running(ctx)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		r.running, r.versions = running, versions
	}
	return r.running, nil
}

func (r *budgetReader) read(ctx context.Context, operator inventory.Operator) (statusView, error) {
	cluster, names := r.Cluster, r.names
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
	running, err := r.readRunning(ctx, budgets)
	if err != nil {
		return nil, err
	}
	waiters := make([][]inventory.Waiter, len(budgets))
	for i, budget := range budgets {
		own := slices.DeleteFunc(slices.Clone(pods), func(pod *workload.Pod) bool {
			return pod.Declaration == nil || !slices.Contains(pod.Declaration.Budgets, budget.Name)
		})
		if waiters[i], err = cluster.Waiters(ctx, own); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return func(page *terminal.Page, now time.Time) {
		if len(budgets) == 0 {
			page.Text(terminal.Plain, `There is no DatabaseBudget yet. "kubectl poolbudget scan" proposes one.`)
		}
		for i, budget := range budgets {
			report.Status(page, report.BudgetStatus{Budget: budget, Waiters: waiters[i], Running: running, Operator: operator}, now)
		}
	}, nil
}

// watchStatus polls, since the report joins several kinds, and carries on through an outage of the API server.
func (a *app) watchStatus(ctx context.Context, read func() (statusView, error), shown statusView) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
		current, err := read()
		if err != nil {
			a.warn(err.Error())
			continue
		}
		if now := time.Now(); terminal.IsInteractive(a.Out) || current.at(now) != shown.at(now) {
			if err := a.printStatus(current, true); err != nil {
				return err
			}
		}
		shown = current
	}
}

func (a *app) printStatus(view statusView, watching bool) error {
	page, now, start := terminal.NewPage(a.Out), time.Now(), ""
	if watching {
		page.Text(terminal.Faint, "--- %s", now.Format(time.TimeOnly))
		if terminal.IsInteractive(a.Out) {
			start = clearScreen
		}
	}
	view(page, now)
	_, err := io.WriteString(a.Out, start+page.String())
	return err
}
