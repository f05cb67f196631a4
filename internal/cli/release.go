package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/poolbudget/poolbudget/internal/release"
)

func (a *app) releaseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "release",
		Short: "Let all waiting pods start, for when the operator is down",
		Long: `Take the operator out of the way, in the whole cluster: delete its webhook
configurations, and remove its scheduling gate from every pod. Waiting pods
start at their floor sizes. No running pod is touched.

No budget is enforced until "helm upgrade" has put the webhooks back.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("namespace") {
				return errors.New("release acts on the whole cluster, and cannot be kept to a namespace: leave -n out")
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			client, err := kubernetes.NewForConfig(config)
			if err != nil {
				return err
			}
			return release.Run(command.Context(), client, a.Out)
		},
	}
}
