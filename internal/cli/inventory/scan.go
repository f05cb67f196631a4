package inventory

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/demand"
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
		if err == nil && !workload.ReadPod(pod).Owner.Known() {
			v.others = append(v.others, manifest.Object{Object: pod})
		}
		return err
	})
}

// HidesBudgets reports whether the cluster may have budgets that cannot be listed.
func (c Cluster) HidesBudgets(ctx context.Context) bool {
	if _, err := c.Budgets(ctx); err == nil || errors.Is(err, errNotInstalled) {
		return false
	}
	// A kind that is not installed is forbidden too, to all but administrators.
	served, failed := discovery.IsResourceEnabled(c.Discovery, budgetResource)
	return served || failed != nil
}

// ScanInput is all that a scan looks at.
func (v *Inventory) ScanInput() scan.Input {
	in := scan.Input{Workloads: slices.Collect(v.Scannable), Claims: sets.New[workload.Ref](), Namespaces: v.Namespaces, Lookup: v.Store}
	for _, name := range v.BudgetNames() {
		in.Budgets = append(in.Budgets, v.Budget(name))
	}
	for _, claim := range v.Claims() {
		in.Claims.Insert(claim.Ref)
	}
	for _, object := range v.others {
		if loose, ok := object.Object.(*unstructured.Unstructured); ok {
			in.Others = append(in.Others, loose)
		}
	}
	return in
}

// Scannable yields the workloads that can run pods, with their peaks.
func (v *Inventory) Scannable(yield func(scan.Workload) bool) {
	for _, ref := range v.Refs() {
		object, template := v.Objects[ref], v.Template(ref)
		if template == nil || object.IsPart() || !ref.Known() {
			continue
		}
		w := v.scannable(workload.Manifest{Object: object.Object, Template: template}, object.Source)
		if w.PeakGuessed = v.LacksNodes(object); w.PeakGuessed {
			object.Object = object.WithReplicas(1)
			object.Placement = nil
		}
		w.Peak = v.PeakOf(object.Object)
		w.PeakPods, w.Derivation, w.Members = int64(w.Peak.Pods), w.Peak.String(), v.Memberships(ref)
		w.Joined = w.Joined || len(w.Members) > 0
		if w.PeakGuessed {
			w.PeakPods, w.Derivation = 1, "one node is counted; give their number with --nodes"
		}
		if !yield(w) {
			return
		}
	}
	slices.Values(v.podOwners())(yield)
}

// scannable has the template as its pods get it.
func (v *Inventory) scannable(read workload.Manifest, source manifest.Source) scan.Workload {
	claims := v.ClaimsOf(read.Namespace, workload.ReadLabels(read.Template.Labels))
	claimed := read.Under(claims)
	return scan.Workload{
		Ref: read.Ref, Object: claimed.Object, Template: claimed.Template, InFile: source.File != "",
		Joined: len(claims) > 0 || metav1.HasLabel(read.Template.ObjectMeta, v1alpha1.BudgetLabel),
	}
}

// podOwners makes a workload of each bare pod, and of the pods of each owner that is not among the objects.
func (v *Inventory) podOwners() (owners []scan.Workload) {
	places := map[workload.Ref]int{}
	for _, object := range v.others {
		pod, isPod := object.Object.(*corev1.Pod)
		if !isPod || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		read := workload.ReadPod(pod)
		if _, known := v.Objects[read.Owner]; known && read.Owner.Known() {
			continue
		}
		if _, seen := places[read.Owner]; !seen {
			places[read.Owner] = len(owners)
			owners = append(owners, v.scannable(workload.Manifest{
				Object: &workload.Object{Ref: read.Owner, Declaration: read.Declaration}, Template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
			}, object.Source))
		}
		w := &owners[places[read.Owner]]
		w.PeakPods, w.Derivation = w.PeakPods+1, "a bare pod"
		if w.PeakGuessed = metav1.GetControllerOf(pod) != nil; w.PeakGuessed {
			w.Derivation = "those that run now; their owner may start more"
		}
		w.Peak = workload.PeakOf(w.Object, nil, int(w.PeakPods))
		if declaration := w.Object.Declaration; declaration != nil {
			w.Members, w.PeakGuessed = []*demand.Member{v.Resolve(w.Ref, declaration, declaration.Budget)}, declaration.MaxPods == 0
		}
	}
	return owners
}
