package model

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// actByHand does one of the things that people do past the controllers and the operator.
func (w *world) actByHand() {
	switch roll := w.IntN(100); {
	case roll < 45:
		if gated := w.podsWhere(func(p *pod) bool { return p.gated && !p.template.pooler }); len(gated) > 0 {
			w.openGate(pick(w, gated...))
		}
	case roll < 65:
		w.restore(pick(w, primary, primary, standby))
	default:
		w.createOddPod()
	}
}

func (w *world) openGate(p *pod) {
	w.log("USER opens the gate of %s", p.name)
	w.tally.openedGates++
	t := p.template
	p.gated, p.opens, p.changed, p.next = false, t.costs(t.min, t.second), w.now, w.within(5)
	w.startsUnasked(p)
	w.storePod(p)
}

// restore replaces a budget with its copy from Git, which has no status.
func (w *world) restore(name string) {
	w.log("USER restores %s", name)
	w.tally.restores++
	w.serial++
	w.storeBudget(&v1alpha1.DatabaseBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(name, w.serial)), Generation: 1},
		Spec:       w.budgets[name].Spec, Status: v1alpha1.DatabaseBudgetStatus{ObservedGeneration: -1},
	})
	for _, a := range w.apps {
		a.protected = false
		w.unsettle(a)
	}
}

// createOddPod makes a malformed pod that waits, or any pod at all in the namespace that is not allowed.
func (w *world) createOddPod() {
	w.serial++
	w.version++
	w.tally.oddPods++
	name := fmt.Sprint("odd-", w.serial)
	odd := &corev1.Pod{ObjectMeta: objectMeta(pick(w, outsideNamespace, outsideNamespace, "shop"), name, name, w.version)}
	odd.Labels, odd.CreationTimestamp = map[string]string{v1alpha1.BudgetLabel: primary}, metav1.NewTime(w.now)
	malformed := []map[string]string{
		{v1alpha1.PoolerAnnotation: strings.Repeat("x", 40_000)}, {v1alpha1.PoolerAnnotation: "other"}, {v1alpha1.PoolsAnnotation: "- {size: [}"},
		{v1alpha1.PoolsAnnotation: "- {size: 5, reserve: none}"},
	}
	odd.Annotations = pick(w, malformed...)
	odd.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	if odd.Namespace == outsideNamespace {
		odd.Annotations = pick(w, append(malformed, map[string]string{v1alpha1.PoolsAnnotation: "- {size: 900}"}, map[string]string{v1alpha1.PoolerAnnotation: poolerName})...)
		odd.Annotations[v1alpha1.MaxPodsAnnotation] = pick(w, "", "1", "1000000")
		odd.Annotations[v1alpha1.GrantAnnotation] = fmt.Sprintf(`{"pod": %q, "connections": {%q: 500, %q: 500, %q: 8}}`, name, primary, standby, reserveAccount)
		odd.OwnerReferences = pick(w, nil, ownedBy("example.io/v1", "Thing", strings.Repeat("n", 400_000)), ownedBy("apps/v1", "ReplicaSet", "api-bcdfg"))
		odd.Spec.SchedulingGates = pick(w, nil, odd.Spec.SchedulingGates)
	}
	w.log("USER creates %s/%s", odd.Namespace, name)
	w.odd = append(w.odd, odd)
	w.publish(podWatch, nil, event{pod: workload.ReadPod(odd)})
}

// deleteMalformedPods leaves those of the namespace that is not allowed, which must stand in nobody's way.
func (w *world) deleteMalformedPods() {
	for _, odd := range w.odd {
		if odd.Namespace != outsideNamespace {
			w.version++
			odd.DeletionTimestamp = new(metav1.NewTime(w.now))
			w.publish(podWatch, nil, event{pod: workload.ReadPod(odd), deleted: true})
		}
	}
}

// releaseOddPod is what mode Warn does with one.
func (w *world) releaseOddPod(name string) {
	for _, odd := range w.odd {
		if odd.Name == name && odd.Namespace != outsideNamespace && odd.DeletionTimestamp == nil {
			w.version++
			odd.ResourceVersion, odd.Spec.SchedulingGates = w.version.String(), nil
			w.publish(podWatch, nil, event{pod: workload.ReadPod(odd)})
		}
	}
}
