package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
)

// Completions offer what could be read, and have nowhere to report what could not.

func (a *app) completeConnectionFlags(root *cobra.Command) {
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.kube.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		state := inventory.New()
		if cluster, err := a.cluster(); err == nil {
			_ = cluster.AddNamespaces(command.Context(), state)
		}
		return slices.Sorted(maps.Keys(state.Namespaces)), cobra.ShellCompDirectiveNoFileComp
	}))
}

func (a *app) completeBudgets(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if cluster, err := a.cluster(); err == nil && len(args) == 0 {
		budgets, _ := cluster.Budgets(command.Context())
		for _, budget := range budgets {
			names = append(names, budget.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeWorkloads(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	state := inventory.New()
	if cluster, err := a.cluster(); err == nil && len(args) == 0 {
		_ = cluster.AddWorkloads(command.Context(), state, cluster.Namespace)
	}
	var names []string
	for _, ref := range state.Refs() {
		if object := state.Objects[ref]; object.Declaration != nil && object.Claim == nil && !object.IsPart() {
			names = append(names, strings.ToLower(ref.Kind)+"/"+ref.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
