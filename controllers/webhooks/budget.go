package webhooks

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

type budgetWebhook struct{ cache *cluster.Watcher }

func (w *budgetWebhook) Handle(ctx context.Context, request admission.Request) admission.Response {
	var budget, old v1alpha1.DatabaseBudget
	if err := json.Unmarshal(request.Object.Raw, &budget); err != nil {
		return respond(verdict.Unchecked(err))
	}
	if json.Unmarshal(request.OldObject.Raw, &old) == nil {
		if equality.Semantic.DeepEqual(&old.Spec, &budget.Spec) {
			return admission.Allowed("")
		}
		// The change is judged against the spec that it replaces, if the watch brings that in time.
		w.cache.Await(ctx, func() bool {
			known := w.cache.Budget(old.Name)
			return known != nil && workload.ParseVersion(known.ResourceVersion) >= workload.ParseVersion(old.ResourceVersion)
		})
	}
	return respond(confirmed(ctx, func() (v verdict.Verdict) {
		if fault := recovery.Catch(func() { v = verdict.Budget(w.cache.Cache, &budget, time.Now()) }); fault != nil {
			return verdict.Unchecked(fault) // a budget must stay editable
		}
		return v
	}))
}
