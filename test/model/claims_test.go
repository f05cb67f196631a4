package model

import (
	"context"
	"flag"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var claimSeeds = flag.Int("claims", 25, "the percentage of seeds in which most workloads join through claims")

// inRevision is what a new pod of a revision gets while the workload has this template.
func (t template) inRevision(revision template) template {
	if !t.claimed {
		return revision
	}
	t.release, t.broken = revision.release, revision.broken
	return t
}

func (a *app) claim(t template, version workload.Version) *workload.Object {
	claim := &v1alpha1.PoolClaim{ObjectMeta: objectMeta(a.Namespace, a.Name, "claim-"+a.Name, version), Spec: v1alpha1.PoolClaimSpec{
		Budget: primary, Selector: metav1.LabelSelector{MatchLabels: t.render().Labels}, GuaranteedReplicas: int32(t.guaranteed),
	}}
	t.claimed, claim.Generation = false, int64(version)
	if err := yaml.Unmarshal([]byte(t.render().Annotations[v1alpha1.PoolsAnnotation]), &claim.Spec.Pools); err != nil {
		panic(err)
	}
	return read(workload.ClaimKind.Name, claim)
}

// storeClaim uses the autoscalers' watch, which like that of claims lags apart from the workloads'.
func (w *world) storeClaim(a *app) {
	w.version++
	w.tally.claims++
	a.claimVersion, a.claims = w.version, append(a.claims, a.template)
	w.publish(autoscalerWatch, a, event{object: a.claim(a.template, w.version)})
}

// allows reports whether a pod may start with these sizes. One that has waited may have those of a later version of its claim.
func (t template) allows(sizes [2]int) bool {
	return sizes[0] >= 1 && sizes[0] <= t.max && sizes[1] >= min(1, t.second) && sizes[1] <= t.secondMax()
}

func (r *replica) evictAtTheGate(ctx context.Context, victim *workload.Pod) error {
	if p := r.podNamed(victim.Name); p != nil && r.upToDate(r) && p.template == p.set.app.template.inRevision(p.template) {
		fail("guarantee 4: %s is evicted at the gate, though it has what its claim says", p.name)
	}
	return r.send(ctx, &request{apply: func() error {
		p := r.podNamed(victim.Name)
		if p == nil || p.version != victim.Version {
			return errConflict
		}
		r.tally.superseded++
		r.deletePod(p)
		return nil
	}})
}

// editsClaim reports whether a change is one of the claim, and then leaves the revision out of it.
func (a *app) editsClaim(next *spec) bool {
	edited := next.template.inRevision(a.template)
	if !a.claimed || !a.exists || edited == a.template {
		return false
	}
	next.template = edited
	return true
}
