// Package cli holds the plugin's commands: flags in, one call to do the work, a report out.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/version"
)

// The exit codes.
const (
	ExitOK         = 0
	ExitDoesNotFit = 1
	ExitError      = 2
)

// errDoesNotFit ends a command whose report has already said so.
var errDoesNotFit = errors.New("does not fit")

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams
	kube *genericclioptions.ConfigFlags
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{streams, genericclioptions.NewConfigFlags(true)}
	root := a.rootCommand()
	root.SetArgs(args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return ExitOK
	case errors.Is(err, errDoesNotFit):
		return ExitDoesNotFit
	default:
		a.complain("error:", terminal.Bad, strings.Split(strings.TrimSpace(err.Error()), "\n")...)
		return ExitError
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-poolbudget",
		Short: "Divide a PostgreSQL server's connections among the workloads that use it",
		Example: `  # Nothing adopted yet: find the clients, and what to add to them
  kubectl poolbudget scan -A --max-connections 200

  # In CI, with no cluster
  helm template shop ./chart | kubectl poolbudget plan -f - -f budget.yaml

  # Why does a pod wait?
  kubectl poolbudget explain deployment/api -n shop`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl poolbudget"},
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetVersionTemplate("kubectl-poolbudget {{.Version}}\n")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, command.CommandPath()+" --help")
	})
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", terminal.Width)))

	// As in kubectl, the rarer connection flags work everywhere and are listed by "options".
	connection := pflag.NewFlagSet("options", pflag.ContinueOnError)
	a.kube.AddFlags(connection)
	options := connection.FlagUsagesWrapped(terminal.Width)
	connection.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	root.PersistentFlags().AddFlagSet(connection)
	a.completeConnectionFlags(root)

	root.AddCommand(a.scanCommand(), a.recommendCommand(), a.planCommand(), a.statusCommand(), a.explainCommand(), a.raiseCommand(), a.releaseCommand(),
		textCommand("options", "List kubectl's connection flags, which every command takes", options),
		textCommand("version", "Print the plugin's version", "kubectl-poolbudget "+version.Version+"\n"))
	return root
}

func textCommand(name, short, text string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(command *cobra.Command, _ []string) { command.Print(text) },
	}
}

func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// Requests go one at a time, and the server has its own limits.
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

func (a *app) cluster() (inventory.Cluster, error) {
	config, err := a.restConfig()
	if err != nil {
		return inventory.Cluster{}, err
	}
	client, clientErr := dynamic.NewForConfig(config)
	kinds, kindsErr := discovery.NewDiscoveryClientForConfig(config)
	namespace, _, namespaceErr := a.kube.ToRawKubeConfigLoader().Namespace()
	return inventory.Cluster{Client: client, Discovery: kinds, Namespace: namespace}, cmp.Or(clientErr, kindsErr, namespaceErr)
}
