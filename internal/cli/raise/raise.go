// Package raise decides how a claim changes in an emergency, and how it changes back.
package raise

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// record is the value of the annotation. From is nil for a claim that was made for the emergency.
type record struct {
	From *v1alpha1.PoolClaimSpec `json:"from"`
	To   v1alpha1.PoolClaimSpec  `json:"to"`
	// Requests are those that have raised a pool.
	Requests []Request `json:"requests,omitempty"`
}

// recordOf returns nil unless the claim still is as it was raised to.
func recordOf(claim *v1alpha1.PoolClaim) *record {
	var r record
	if claim == nil || json.Unmarshal([]byte(claim.Annotations[v1alpha1.RaisedAnnotation]), &r) != nil || !equality.Semantic.DeepEqual(r.To, claim.Spec) {
		return nil
	}
	return &r
}

// Stands reports whether the claim, which may be nil, has a raise to undo.
func Stands(claim *v1alpha1.PoolClaim) bool { return recordOf(claim) != nil }

// Raise returns the workload's claim with the higher figures. stored is nil if it has joined by its label, and a new claim then takes over from that.
func Raise(state *inventory.Inventory, member workload.Ref, stored *v1alpha1.PoolClaim, request Request) (claim *v1alpha1.PoolClaim, err error) {
	members := state.Memberships(member)
	if len(members) == 0 {
		return nil, NotJoinedError{Workload: member}
	}
	declaration, undo := members[0].Declaration, &record{}
	switch {
	case declaration.Err != nil:
		return nil, fmt.Errorf("%s: %w", member, declaration.Err)
	case stored != nil:
		claim, undo = stored.DeepCopy(), cmp.Or(recordOf(stored), &record{From: &stored.Spec})
	default:
		if claim, err = claimFor(state, member, declaration); err != nil {
			return nil, err
		}
	}
	again := len(undo.Requests) > 0 && request == undo.Requests[len(undo.Requests)-1] // takes up where the last run has stopped
	if request.Min > 0 && !again {
		if err := raiseMin(claim.Spec.Pools, declaration, request); err != nil {
			return nil, fmt.Errorf("%s: %w", member, err)
		}
		undo.Requests = append(undo.Requests, request)
	}
	if has := members[0].Peak.GuaranteedReplicas; request.GuaranteedReplicas >= max(1, has) {
		claim.Spec.GuaranteedReplicas = int32(request.GuaranteedReplicas)
	} else if request.GuaranteedReplicas > 0 {
		return nil, fmt.Errorf("%s: %w", member, HasReplicasError{Replicas: has})
	}
	undo.To = claim.Spec
	text, err := json.Marshal(undo)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.RaisedAnnotation, string(text))
	return claim, err
}

func raiseMin(pools []v1alpha1.Pool, declaration *workload.Declaration, request Request) error {
	switch {
	case declaration.Pooler != "":
		return PoolerError{Pooler: declaration.Pooler}
	case request.Pool >= min(len(pools), len(declaration.Pools)):
		return NoSuchPoolError{Pool: request.Pool, Pools: len(declaration.Pools)}
	case !declaration.Pools[request.Pool].Injected:
		return OnlyCountedError{Pool: request.Pool}
	case request.Min <= declaration.Pools[request.Pool].Min:
		return HasMinError{Pool: request.Pool, Min: declaration.Pools[request.Pool].Min}
	}
	if pool, floor := &pools[request.Pool], int32(request.Min); pool.Size > 0 {
		pool.Size = floor
	} else {
		pool.Min, pool.Max = floor, max(pool.Max, floor)
	}
	return nil
}

// claimFor returns a claim that declares what a workload's template does, and selects that alone.
func claimFor(state *inventory.Inventory, member workload.Ref, declaration *workload.Declaration) (*v1alpha1.PoolClaim, error) {
	template := state.Template(member)
	if template == nil {
		return nil, fmt.Errorf("%s: %w", member, ErrNoTemplate)
	}
	claim := &v1alpha1.PoolClaim{Spec: v1alpha1.PoolClaimSpec{Budget: declaration.Budget, Pooler: declaration.Pooler, MaxPods: int32(declaration.MaxPods)}}
	claim.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(workload.ClaimKind.Name))
	claim.Namespace, claim.Name = member.Namespace, fmt.Sprintf("raised-%s-%s", strings.ToLower(member.Kind), strings.TrimRight(member.Name[:min(len(member.Name), 200)], ".-"))
	if state.Objects[member].GuaranteedReplicas == 0 { // that on the workload itself applies under a claim too
		claim.Spec.GuaranteedReplicas = int32(declaration.GuaranteedReplicas)
	}
	for _, pool := range workload.PoolsToInject(template.Annotations) {
		claim.Spec.Pools = append(claim.Spec.Pools, pool.InClaim())
	}

	// Its own selector outlasts a deploy, which all of its labels may not.
	selectors := []*metav1.LabelSelector{{MatchLabels: template.Labels}}
	if own, err := metav1.ParseToLabelSelector(state.Memberships(member)[0].Selector); err == nil {
		own.MatchLabels[v1alpha1.BudgetLabel] = declaration.Budget
		selectors = slices.Insert(selectors, 0, own)
	}
	holder := cmp.Or(state.Objects[member].TemplateFrom, member)
	for _, selector := range selectors {
		claim.Spec.Selector = *selector
		for {
			read, _ := workload.ClaimKind.Read(claim) // only an unstructured object can fail
			templates, pods := state.Cache.SelectedBy(read.Object)
			others := slices.DeleteFunc(templates, func(ref workload.Ref) bool { return ref == holder })
			if len(others)+len(pods) == 0 && read.Claim.Err == nil {
				return claim, nil
			}
			// A sibling that has a further label can be told by that.
			var further []string
			if len(others) > 0 {
				further = sets.List(sets.KeySet(state.Template(others[0]).Labels).Difference(sets.KeySet(template.Labels)))
			}
			if len(further) == 0 {
				break
			}
			claim.Spec.Selector.MatchExpressions = append(claim.Spec.Selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: further[0], Operator: metav1.LabelSelectorOpDoesNotExist})
		}
	}
	return nil, fmt.Errorf("%s: %w", member, ErrNoSelector)
}

// Undo returns the claim as it was before it was raised, or nil if it was made for that, and the requests that have raised a pool.
func Undo(stored *v1alpha1.PoolClaim) (claim *v1alpha1.PoolClaim, requests []Request, err error) {
	undo := recordOf(stored)
	if undo == nil {
		return nil, nil, ErrNotRaised
	}
	if undo.From != nil {
		claim = stored.DeepCopy()
		claim.Spec = *undo.From
		delete(claim.Annotations, v1alpha1.RaisedAnnotation)
	}
	return claim, undo.Requests, nil
}

// Restore returns the claim with the spec and the record that it had before one raise, or nil if there was no claim then.
func Restore(stored, before *v1alpha1.PoolClaim) *v1alpha1.PoolClaim {
	if before == nil {
		return nil
	}
	claim := stored.DeepCopy()
	claim.Spec = before.Spec
	delete(claim.Annotations, v1alpha1.RaisedAnnotation)
	if text, raised := before.Annotations[v1alpha1.RaisedAnnotation]; raised {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.RaisedAnnotation, text)
	}
	return claim
}
