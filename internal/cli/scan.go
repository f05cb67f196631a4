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
	asked         scan.Options
}

func (a *app) scanCommand() *cobra.Command {
	var o scanOptions
	command := &cobra.Command{
		Use:   "scan [-f FILE|DIR|-]",
		Short: "Find PostgreSQL clients, and print what to add to adopt them",
		Long: `Find the likely PostgreSQL clients in manifests or, without -f, in the cluster.
Add up what they may open at their peaks, and print a budget in Observe and a
PoolClaim for each. It changes nothing, reads no Secret from a cluster, and
prints no value but sizes, host names and the users of a pooler.`,
		Example: `  kubectl poolbudget scan -n shop --max-connections 200
  helm template shop ./chart | kubectl poolbudget scan -f -`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("max-connections") && o.asked.MaxConnections <= v1alpha1.DefaultSuperuserReserve {
				return fmt.Errorf("--max-connections must be above the %d that are kept for superusers", v1alpha1.DefaultSuperuserReserve)
			}
			return a.scan(command.Context(), &o)
		},
	}
	o.addTo(command)
	o.output.addTo(command)
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Scan every namespace of the cluster")
	flags.Int32Var(&o.asked.MaxConnections, "max-connections", 0, "The server's max_connections (default: its manifest's, or 100)")
	flags.StringVar(&o.asked.Budget, "budget", "", "The budget to join or propose (default: the only one, or postgres)")
	flags.StringVar(&o.asked.Host, "db-host", "", "Leave out the clients that name a host without this text")
	return command
}

func (a *app) scan(ctx context.Context, o *scanOptions) error {
	if problems := validation.IsDNS1123Label(o.asked.Budget); o.asked.Budget != "" && len(problems) > 0 {
		return errors.New("--budget: " + strings.Join(problems, "; "))
	}
	read, live := a.scanFiles, len(o.Paths) == 0
	if live {
		read = a.scanCluster
	}
	in, err := read(ctx, o)
	if err != nil {
		return err
	}
	result := scan.Scan(in, o.asked)
	return a.print(o.output, result, func(page *terminal.Page) {
		report.Scan(page, result, live)
		if live && !o.allNamespaces {
			page.Gap()
			page.Text(terminal.Faint, "Only one namespace was scanned. Add -A if others use the same server.")
		}
	})
}

func (a *app) scanFiles(_ context.Context, o *scanOptions) (scan.Input, error) {
	state := inventory.New()
	o.Lenient, o.Unserved = true, true
	if err := o.applyTo(a, state, *a.kube.Namespace); err != nil {
		return scan.Input{}, err
	}
	return state.ScanInput(), nil
}

func (a *app) scanCluster(ctx context.Context, o *scanOptions) (scan.Input, error) {
	cluster, err := a.cluster()
	if err != nil {
		return scan.Input{}, err
	}
	if o.allNamespaces {
		cluster.Namespace = ""
	}
	state := inventory.New()
	err = errors.Join(cluster.AddSurroundings(ctx, state), cluster.AddWorkloads(ctx, state, cluster.Namespace))
	incomplete := apierrors.IsForbidden(err) && len(state.Objects) > 0
	if incomplete {
		a.warn(strings.Split("the scan is incomplete: "+err.Error(), "\n")...)
	} else if err != nil {
		return scan.Input{}, err
	}
	if err := o.applyTo(a, state, cluster.Namespace); err != nil {
		return scan.Input{}, err
	}
	state.ClusterStores = cluster.ConfigMaps(ctx)
	in := state.ScanInput()
	in.Incomplete = incomplete
	in.Live, in.BudgetsHidden = true, len(in.Budgets) == 0 && cluster.HidesBudgets(ctx)
	return in, nil
}
