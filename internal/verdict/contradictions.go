package verdict

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	if !redeclared && equality.Semantic.DeepEqual(unversioned(old.Template.Spec), unversioned(m.Template.Spec)) {
		return found
	}
	pools := workload.PoolsToInject(m.Template.Annotations)
	if len(pools) == 0 {
		return found
	}
	injected := func(pool poolspec.Pool) bool { return injects(budgets(m.Declaration.BudgetOf(pool))) }
	return append(found, detect.Template(m.Template, m.Namespace, stores).Contradictions(pools, injected)...)
}

// unversioned keeps only the images' repositories: most deploys change a tag and nothing else.
func unversioned(spec corev1.PodSpec) *corev1.PodSpec {
	spec.InitContainers, spec.Containers = slices.Clone(spec.InitContainers), slices.Clone(spec.Containers)
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Image = detect.Repository(containers[i].Image)
		}
	}
	return &spec
}
