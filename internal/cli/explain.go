package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/poolbudget/poolbudget/internal/cli/report"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a workload has its pool size, or why its pods wait",
		Long: `Say why a workload has its pool size, or why its pods wait and for whom.
The right to read one namespace's pods and events is enough for the second.`,
		Example: `  kubectl poolbudget explain deployment/api -n shop
  kubectl poolbudget explain pod api-6d5f7c9b8-x2x7q`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(command *cobra.Command, args []string) error {
			ref, err := a.parseRef(strings.Join(args, "/"))
			if err != nil {
				return err
			}
			cluster, err := a.cluster()
			if err != nil {
				return err
			}
			ref.Namespace = cluster.Namespace
			subject, err := cluster.Subject(command.Context(), ref)
			if err != nil {
				return err
			}
			return a.print(formatText, nil, func(page *terminal.Page) { report.Explain(page, subject, time.Now()) })
		},
	}
}

// parseRef takes a kind as kubectl does: singular, plural or short.
func (a *app) parseRef(text string) (workload.Ref, error) {
	resource, name, _ := strings.Cut(text, "/")
	if resource == "" || name == "" || strings.Contains(name, "/") {
		return workload.Ref{}, errors.New("name one workload or pod as KIND/NAME, such as deployment/api")
	}
	mapper, err := a.kube.ToRESTMapper()
	if err != nil {
		return workload.Ref{}, err
	}
	kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(resource)).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return workload.Ref{}, fmt.Errorf("the cluster has no kind %q", resource)
	}
	ref := workload.Ref{Kind: kind.GroupKind().String(), Name: name}
	if known := workload.KindOf(kind.GroupKind()); known != nil {
		ref.Kind = known.Name
	}
	if ref.Kind == workload.ClaimKind.Name {
		err = errors.New(`for claims, run "kubectl poolbudget status -n NAMESPACE"`)
	} else if kind.Kind == "DatabaseBudget" {
		err = fmt.Errorf(`for a budget, run "kubectl poolbudget status %s"`, name)
	}
	return ref, err
}
