package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/report"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
)

type planOptions struct {
	files
	output         format
	live, validate bool
}

func (a *app) planCommand() *cobra.Command {
	var o planOptions
	command := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show how connections would be divided, and whether they fit",
		Long: `Show each workload's peak, pool sizes and cost, as the operator would work them
out. It needs no cluster. With --live, the files are laid over what the cluster
holds, and nothing is changed.

It exits 0 if every budget fits, 1 if one does not, and 2 on bad input.`,
		Example: `  kubectl poolbudget plan -f manifests/
  helm template shop ./chart | kubectl poolbudget plan -f - -f budget.yaml
  kubectl poolbudget plan -f api.yaml --live`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return a.plan(command.Context(), &o) },
	}
	o.addTo(command)
	o.output.addTo(command)
	command.Flags().BoolVar(&o.live, "live", false, "Lay the files over the cluster's present state, and show what would change")
	command.Flags().BoolVar(&o.validate, "validate", true, "Refuse a workload that has an unknown field")
	return command
}

func (a *app) plan(ctx context.Context, o *planOptions) error {
	if len(o.Paths) == 0 && !o.live {
		return errors.New("name the manifests with -f FILE, -f DIR or -f -, or plan the cluster with --live")
	}
	// Offline, the kubeconfig has no say, so that every machine gives the same answer.
	state, namespace, now := inventory.New(), *a.kube.Namespace, time.Now()
	var baseline forecast.Baseline
	var cluster inventory.Cluster
	var err error
	if o.live {
		if cluster, err = a.cluster(); err != nil {
			return err
		}
		if state, err = cluster.Everything(ctx); err != nil {
			return err
		}
		if _, err := cluster.AddClaimable(ctx, state); err != nil {
			return err
		}
		namespace, baseline, state.ClusterStores = cluster.Namespace, forecast.NewBaseline(state, now), cluster.ConfigMaps(ctx)
	}
	o.Lenient, o.NameOnly = !o.validate, inventory.BearsOnNoPlan
	if err := o.applyTo(a, state, namespace); err != nil {
		return err
	}
	if o.live && len(o.Paths) > 0 { // the files may have the first claim of a namespace
		if _, err := cluster.AddClaimable(ctx, state); err != nil {
			return err
		}
	}
	result, err := forecast.Make(state, now)
	if err != nil {
		return err
	}
	if o.live {
		result.Compare(baseline, len(o.Paths) > 0)
	}
	if err := a.print(o.output, result, func(page *terminal.Page) { report.Plan(page, result) }); err != nil {
		return err
	}
	if !result.Fits() {
		return errDoesNotFit
	}
	return nil
}
