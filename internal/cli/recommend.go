package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/recommend"
	"github.com/poolbudget/poolbudget/internal/cli/report"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
)

func (a *app) recommendCommand() *cobra.Command {
	var output format
	var in recommend.Input
	command := &cobra.Command{
		Use:   "recommend BUDGET",
		Short: "Propose each pool's min and max from what the server has seen",
		Long: `Show how each workload has used a budget's server over the last two weeks,
and the sizes that would have carried that. With -o yaml, print them as
PoolClaims. It changes nothing. The budget needs spec.connection.

It exits 0 if the claims fit together, 1 if they do not, and 2 on an error.`,
		Example: `  kubectl poolbudget recommend orders
  kubectl poolbudget recommend orders -o yaml > claims.yaml`,
		Args: func(_ *cobra.Command, names []string) error {
			if len(names) != 1 {
				return errors.New(`name one budget: "kubectl get databasebudgets" lists them`)
			}
			return nil
		},
		ValidArgsFunction: a.completeBudgets,
		RunE: func(command *cobra.Command, names []string) error {
			if !(in.Percentile >= 50 && in.Percentile <= 100) {
				return errors.New("--percentile must be from 50 to 100")
			}
			cluster, err := a.cluster()
			if err != nil {
				return err
			}
			in.Budget, in.Now = names[0], time.Now()
			if err := readForRecommend(command.Context(), cluster, &in); err != nil {
				return err
			}
			result, err := recommend.Make(in)
			if err != nil {
				return err
			}
			return a.printRecommendation(output, result)
		},
	}
	output.addTo(command)
	command.Flags().Lookup("output").Usage = "Print the claims as yaml, or the report as json or markdown"
	command.Flags().Float64Var(&in.Percentile, "percentile", 100, "The percentage of the time whose use each min covers")
	return command
}

func readForRecommend(ctx context.Context, cluster inventory.Cluster, in *recommend.Input) (err error) {
	if in.State, err = cluster.Everything(ctx); err != nil {
		return err
	}
	budget := in.State.Budget(in.Budget)
	if budget == nil {
		return fmt.Errorf(`DatabaseBudget %q not found: "kubectl get databasebudgets" lists them`, in.Budget)
	}
	if in.History, err = cluster.History(ctx, budget.DatabaseBudget); err != nil {
		return err
	}
	if budget.Enforces() {
		var namespaces []string
		for _, ref := range in.History.Workloads() {
			if ref.Namespace != "" {
				namespaces = append(namespaces, ref.Namespace)
			}
		}
		if _, err := cluster.AddClaimable(ctx, in.State, namespaces...); err != nil {
			return err
		}
	}
	cluster.Namespace = ""
	if err := cluster.AddSurroundings(ctx, in.State); err != nil {
		return err
	}
	in.Lookup = cluster.ConfigMaps(ctx)
	in.Claims, err = cluster.PoolClaims(ctx)
	return err
}

func (a *app) printRecommendation(as format, result *recommend.Result) (err error) {
	switch {
	case as != formatYAML:
		err = a.print(as, result, func(page *terminal.Page) { report.Recommend(page, result) })
	case result.Plan.Fits:
		a.warn(report.ClaimWarnings(result)...)
		_, err = io.WriteString(a.Out, report.Claims(result))
	default: // Nothing goes to standard output, which may be piped to kubectl apply.
		page := terminal.NewPage(a.ErrOut)
		report.WhatMustGive(page, result)
		_, err = fmt.Fprint(a.ErrOut, page)
	}
	if err == nil && !result.Plan.Fits {
		return errDoesNotFit
	}
	return err
}
