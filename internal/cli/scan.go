package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/report"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
)

type scanOptions struct {
	files
	output        format
	allNamespaces bool
	server        scan.Server
}

func (a *app) scanCommand() *cobra.Command {
	var o scanOptions
	command := &cobra.Command{
		Use:   "scan [-f FILE|DIR|-]",
		Short: "Find PostgreSQL clients, and print what to add to adopt them",
		Long: `Find the likely PostgreSQL clients in manifests or, without -f, in the cluster.
Add up what they may open at their peaks, and print the budget, labels and
annotations to add. It changes nothing, reads no Secret from a cluster, and
prints no value but sizes and host names.`,
		Example: `  kubectl poolbudget scan -n shop --max-connections 200
  helm template shop ./chart | kubectl poolbudget scan -f -`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			o.server.Assumed = !command.Flags().Changed("max-connections")
			return a.scan(command.Context(), &o)
		},
	}
	o.addTo(command)
	o.output.addTo(command)
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Scan every namespace of the cluster")
	flags.Int32Var(&o.server.MaxConnections, "max-connections", 100, "The server's max_connections")
	flags.StringVar(&o.server.Budget, "budget", "postgres", "The name of the budget to propose")
	flags.StringVar(&o.server.Host, "db-host", "", "Leave out the clients that name a host without this text")
	return command
}

func (a *app) scan(ctx context.Context, o *scanOptions) error {
	if o.server.MaxConnections <= v1alpha1.DefaultSuperuserReserve {
		return fmt.Errorf("--max-connections must be above the %d that are kept for superusers", v1alpha1.DefaultSuperuserReserve)
	}
	if problems := validation.IsDNS1123Label(o.server.Budget); len(problems) > 0 {
		return errors.New("--budget: " + strings.Join(problems, "; "))
	}

	state := inventory.New()
	lookup, live := scan.Lookup(state.Store), len(o.Paths) == 0
	o.Lenient = true
	var err error
	if live {
		lookup, err = a.scanCluster(ctx, o, state)
	}
	if err == nil {
		err = o.applyTo(a, state, *a.kube.Namespace)
	}
	if err != nil {
		return err
	}
	result := scan.Scan(state.Scannable(), lookup, o.server)
	return a.print(o.output, result, func(page *terminal.Page) {
		report.Scan(page, result, o.server, live)
		if live && !o.allNamespaces {
			page.Gap()
			page.Text(terminal.Faint, "Only one namespace was scanned. Add -A if others use the same server.")
		}
	})
}

func (a *app) scanCluster(ctx context.Context, o *scanOptions, state *inventory.Inventory) (scan.Lookup, error) {
	cluster, err := a.cluster()
	if err != nil {
		return nil, err
	}
	if o.allNamespaces {
		cluster.Namespace = ""
	}
	// Without the nodes, the report says how it counted each DaemonSet.
	_ = cluster.AddNodes(ctx, state)
	err = cluster.AddWorkloads(ctx, state, cluster.Namespace)
	if apierrors.IsForbidden(err) && len(state.Objects) > 0 {
		a.warn(strings.Split("the scan is incomplete: "+err.Error(), "\n")...)
		err = nil
	}
	return cluster.ConfigMaps(ctx), err
}
