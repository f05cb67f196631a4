package webhooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

type workloadWebhook struct {
	cache    *cluster.Watcher
	reserver *reserver
	router   Router
	exempt   []string
}

func (w *workloadWebhook) Handle(ctx context.Context, request admission.Request) admission.Response {
	at := slices.IndexFunc(workload.Kinds, func(kind *workload.Kind) bool {
		return kind.Resource.Group == request.Resource.Group && kind.Resource.Resource == request.Resource.Resource
	})
	if at < 0 {
		return admission.Allowed("")
	}
	judge := w.judgeObject
	if request.SubResource == "scale" {
		judge = w.judgeScale
	} else if workload.Kinds[at] == workload.ClaimKind {
		judge = w.judgeClaim
	}
	v, err := judge(ctx, workload.Kinds[at], &request)
	if err != nil {
		return respond(verdict.Unchecked(err))
	}
	return respond(v)
}

func (w *workloadWebhook) judgeObject(ctx context.Context, kind *workload.Kind, request *admission.Request) (verdict.Verdict, error) {
	changed, err := kind.Decode(request.Object.Raw)
	if err != nil || changed.IsPart() {
		return verdict.Verdict{}, err
	}
	var old *workload.Manifest
	if request.Operation == admissionv1.Update {
		decoded, err := kind.Decode(request.OldObject.Raw)
		if err != nil {
			return verdict.Verdict{}, err
		}
		if decoded.IsPart() {
			return verdict.Verdict{}, nil // orphaned by the garbage collector: its pods already count
		}
		old, changed.Version = &decoded, decoded.Version
	}
	own, ownBefore := changed, old
	if changed, old = w.underClaims(ctx, kind, changed, old); changed.Overridden != nil {
		// It applies again once the claim is gone.
		if v := verdict.Template(ownBefore, own, w.cache.Budget, w.exempt, nil); v.Refused() {
			return v, nil
		}
	}
	sameDemand := old != nil && old.SameDemand(changed.Object)
	if changed.Declaration != nil && !sameDemand {
		w.cache.AwaitBudgets(ctx, changed.Declaration.Budgets)
	}
	template := verdict.Template(old, changed, w.cache.Budget, w.exempt, nil)
	if template.Refused() || sameDemand || !changed.Matters() {
		return template, nil
	}

	change := verdict.Change{Object: changed.Object}
	if old != nil {
		change.Old = old.Object
	}
	v := w.reserve(ctx, change, request)
	v.WarnAs(template)
	return v, nil
}

func (w *workloadWebhook) judgeScale(ctx context.Context, kind *workload.Kind, request *admission.Request) (verdict.Verdict, error) {
	var scale, old autoscalingv1.Scale
	if err := cmp.Or(json.Unmarshal(request.Object.Raw, &scale), json.Unmarshal(request.OldObject.Raw, &old)); err != nil {
		return verdict.Verdict{}, err
	}
	object := &workload.Object{
		Ref: workload.Ref{Kind: kind.Name, Namespace: request.Namespace, Name: request.Name},
		UID: old.UID, Version: workload.ParseVersion(old.ResourceVersion),
		Scale: workload.Scale{Replicas: int(scale.Spec.Replicas)},
	}
	w.cache.AwaitUnlabelled(ctx, object.Ref)
	// In Reserved an autoscaler's own steps are already counted, and are the common case.
	members := w.cache.Memberships(object.Ref)
	counted := len(members) > 0 && !members[0].Peak.Autoscaler.IsZero() && object.Replicas <= members[0].Peak.Ceiling && !slices.ContainsFunc(members, (*demand.Member).Steps)
	if unlabelled, _ := w.cache.Unlabelled(object.Ref); counted && len(unlabelled) == 0 {
		return verdict.Verdict{}, nil
	}
	return w.reserve(ctx, verdict.Change{Object: object, Old: object.WithReplicas(int(old.Spec.Replicas)), ScaleOnly: true}, request), nil
}

func (w *workloadWebhook) reserve(ctx context.Context, change verdict.Change, request *admission.Request) verdict.Verdict {
	change.DryRun = ptr.Deref(request.DryRun, false)
	object := change.Object
	peak := w.cache.PeakOf(object)
	if !w.cache.Concerns(object) {
		return confirmed(ctx, func() verdict.Verdict { return w.reserver.judgeAside(ctx, change) })
	}
	// The namespace exists, or the request would not have come this far.
	w.cache.Await(ctx, func() bool { return w.cache.HasNamespace(request.Namespace) })
	if change.Old != nil && object.Replicas > change.Old.Replicas {
		w.cache.AwaitUnlabelled(ctx, object.Ref)
	}
	for _, ref := range w.cache.UnlistedBeside(object) {
		w.cache.AwaitUnlabelled(ctx, ref)
	}
	judge := func() verdict.Verdict { return w.reserver.judge(ctx, change) }
	v := confirmed(ctx, judge)
	// An autoscaler that came just before its workload reserved nothing. The write has given its watch the time.
	if !v.Refused() && w.cache.PeakOf(object) != peak {
		change.Again = true
		return judge()
	}
	return v
}

// watchLag is how long a write may take to show in the watches of the operator and of the API servers.
const watchLag = 100 * time.Millisecond

// confirmed judges a refusal again a moment later. What makes the room, such as
// a scale-down or a larger budget, may have been stored just before, and not be seen yet.
func confirmed(ctx context.Context, judge func() verdict.Verdict) verdict.Verdict {
	v := judge()
	if !v.Refused() {
		return v
	}
	select {
	case <-time.After(watchLag):
		return judge()
	case <-ctx.Done():
		return v
	}
}
