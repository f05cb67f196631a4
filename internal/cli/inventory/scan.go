package inventory

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var cloudNativePGClusters = schema.GroupVersionResource{Group: "postgresql.cnpg.io", Version: "v1", Resource: "clusters"}

// AddSurroundings reads what a scan can do without: it says how it counted where any of it is missing.
// Only the error for the pods is returned, since those may be clients.
func (c Cluster) AddSurroundings(ctx context.Context, v *Inventory) error {
	_, _ = c.AddNodes(ctx, v), c.AddNamespaces(ctx, v)
	_, _ = c.add(ctx, v, core("services"), c.Namespace), c.add(ctx, v, cloudNativePGClusters, c.Namespace)
	budgets, _ := c.Budgets(ctx)
	for _, budget := range budgets {
		v.SetBudget(budget)
	}
	return c.each(ctx, core("pods"), c.Namespace, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		pod, err := convert[corev1.Pod](object)
		if err == nil && workload.KindNamed(workload.ReadPod(pod).Owner.Kind) == nil {
			v.others = append(v.others, manifest.Object{Object: pod})
		}
		return err
	})
}

// ScanInput is all that a scan looks at, with the stores of the files.
func (v *Inventory) ScanInput() scan.Input {
	in := scan.Input{Workloads: v.Scannable(), Claims: sets.New[workload.Ref](), Namespaces: v.Namespaces, Lookup: v.Store}
	for _, name := range v.BudgetNames() {
		in.Budgets = append(in.Budgets, v.Budget(name))
	}
	for ref := range v.Objects {
		if ref.Kind == "PoolClaim" {
			in.Claims.Insert(ref)
		}
	}
	var pods []*corev1.Pod
	for _, object := range v.others {
		switch typed := object.Object.(type) {
		case *corev1.Pod:
			pods = append(pods, typed)
		case *unstructured.Unstructured:
			in.Others = append(in.Others, typed)
		}
	}
	in.Workloads = slices.DeleteFunc(in.Workloads, func(w scan.Workload) bool { return workload.KindNamed(w.Kind) == nil })
	for i := range in.Workloads {
		w := &in.Workloads[i]
		w.Object, w.Members, w.PeakGuessed = v.Objects[w.Ref].Object, v.Memberships(w.Ref), v.LacksNodes(v.Objects[w.Ref])
		w.Joined = len(w.Members) > 0
	}
	in.Workloads = append(in.Workloads, v.ownersOf(pods)...)
	return in
}

// ownersOf makes a workload of each bare pod, and of the pods of each owner that is not among the objects.
func (v *Inventory) ownersOf(pods []*corev1.Pod) (owners []scan.Workload) {
	places := map[workload.Ref]int{}
	for _, pod := range pods {
		read := workload.ReadPod(pod)
		if _, known := v.Objects[read.Owner]; known && workload.KindNamed(read.Owner.Kind) != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		if _, seen := places[read.Owner]; !seen {
			places[read.Owner] = len(owners)
			owners = append(owners, scan.Workload{
				Ref: read.Owner, Derivation: "a bare pod", Object: &workload.Object{Ref: read.Owner}, Joined: read.Declaration != nil,
				Template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
			})
		}
		w := &owners[places[read.Owner]]
		if w.PeakPods++; metav1.GetControllerOf(pod) != nil {
			w.Derivation, w.PeakGuessed = "those that run now; their owner may start more", true
		}
		w.Peak = workload.PeakOf(w.Object, nil, int(w.PeakPods))
		if read.Declaration != nil {
			w.Members = append(w.Members[:0], v.Resolve(w.Ref, read.Declaration, read.Declaration.Budget))
			w.PeakGuessed = read.Declaration.MaxPods == 0
		}
	}
	return owners
}
