package webhooks

import (
	"context"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Router has the API server send the operator what the claims select, admitted ones included.
type Router interface {
	Route(ctx context.Context) error
}

func (w *workloadWebhook) judgeClaim(ctx context.Context, kind *workload.Kind, request *admission.Request) (verdict.Verdict, error) {
	var old workload.Manifest
	var err error
	if request.Operation != admissionv1.Create {
		if old, err = kind.Decode(request.OldObject.Raw); err != nil {
			return verdict.Verdict{}, err
		}
	}
	if request.Operation == admissionv1.Delete {
		return w.reserve(ctx, verdict.Change{Object: old.AsDeleted(), Old: old.Object}, request), nil
	}
	claim, err := kind.Decode(request.Object.Raw)
	if err != nil || old.Object != nil && old.Claim.Generation == claim.Claim.Generation {
		return verdict.Verdict{}, err
	}
	if v := verdict.Claim(nil, claim.Object, nil, w.cache.Budget, w.exempt); v.Refused() {
		return v, nil
	}
	if old.Object != nil {
		claim.Version = old.Version
	}
	if claim.Declaration != nil {
		w.cache.AwaitBudgets(ctx, claim.Declaration.Budgets)
	}
	w.cache.AwaitClaimable(ctx, claim.Namespace)

	change, affected := verdict.Change{Object: claim.Object, Old: old.Object}, w.cache.Affected(claim.Object)
	judge := func() verdict.Verdict {
		brief, cancel := context.WithTimeout(ctx, answerTimeout/3) // with thousands of templates, the room comes first
		defer cancel()
		templates := verdict.Claim(old.Object, claim.Object, w.cache.ReadTemplates(brief, claim.Object), w.cache.Budget, w.exempt)
		if templates.Refused() {
			return templates
		}
		v := w.reserve(ctx, change, request)
		v.WarnAs(templates)
		return v
	}
	v := judge()
	if v.Refused() || ptr.Deref(request.DryRun, false) || old.Object != nil && old.Claim.Selector.String() == claim.Claim.Selector.String() {
		return v, nil
	}
	// A workload that follows it must find the way here open. One that has slipped by meanwhile shows in the cache by then.
	if err := w.router.Route(ctx); err != nil {
		log.FromContext(ctx).Error(err, "Admitting a claim before its pods are routed")
	}
	select {
	case <-time.After(watchLag):
	case <-ctx.Done():
	}
	if change.Again = !slices.Equal(affected, w.cache.Affected(claim.Object)); change.Again {
		return judge(), nil
	}
	return v, nil
}

// underClaims gives both versions of a workload the declarations that their pods would get. old is nil on creation.
func (w *workloadWebhook) underClaims(ctx context.Context, kind *workload.Kind, read workload.Manifest, readOld *workload.Manifest) (changed workload.Manifest, old *workload.Manifest) {
	// Without the label, a built-in kind is sent here only for a claim, which may have been stored a moment ago.
	explained := func(m *workload.Manifest) bool {
		return m != nil && (m.Template == nil || len(m.Claims) > 0 || metav1.HasLabel(m.Template.ObjectMeta, v1alpha1.BudgetLabel))
	}
	w.cache.Await(ctx, func() bool {
		changed = read.Under(w.cache.ClaimsOf(read.Namespace, read.Labels))
		if readOld != nil {
			old = new(readOld.Under(w.cache.ClaimsOf(read.Namespace, readOld.Labels)))
		}
		return kind.Custom || explained(&changed) || explained(old)
	})
	return changed, old
}
