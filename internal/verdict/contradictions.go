package verdict

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/poolspec"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// contradictions lists what a manifest says against its own declaration. An edit that leaves both alone is not told again.
func contradictions(old *workload.Manifest, m workload.Manifest, budgets Budgets, stores detect.Lookup) (found []string) {
	redeclared := old == nil || old.Template == nil || !m.Declaration.Equal(old.Declaration)
	if most := m.Declaration.MaxPods; most > 0 && m.Replicas > most && (redeclared || m.Replicas > old.Replicas) {
		found = append(found, fmt.Sprintf("it asks for %d pods, but max-pods is %d; that is no cap, so the larger counts", m.Replicas, most))
	}
	if m.Uncapped != "" && (redeclared || old.Uncapped == "") {
		found = append(found, "with "+m.Uncapped+", nothing limits its pods; those beyond its peak wait for spare connections")
	}
	pools := workload.PoolsToInject(m.Template.Annotations)
	if len(pools) == 0 || !redeclared && equality.Semantic.DeepEqual(old.Template.Spec, m.Template.Spec) {
		return found
	}
	injected := func(pool poolspec.Pool) bool { return injects(budgets(m.Declaration.BudgetOf(pool))) }
	return append(found, detect.Template(m.Template, m.Namespace, stores).Contradictions(pools, injected)...)
}
