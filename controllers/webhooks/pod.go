package webhooks

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/verdict"
	"github.com/poolbudget/poolbudget/internal/workload"
)

type podWebhook struct {
	cache    *cluster.Watcher
	reserver *reserver
}

func (w *podWebhook) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	pod.Namespace = request.Namespace
	given, claims := pod.ObjectMeta, w.claimsOf(ctx, &pod)
	if len(claims) > 0 && !claims[0].Declaration.Orphans(w.cache.Object(w.cache.WorkloadOf(workload.ReadPod(&pod).Owner))) {
		claims[0].Stamp(&pod.ObjectMeta)
	} else if metav1.HasAnnotation(given, v1alpha1.ClaimAnnotation) { // it was copied
		pod.Annotations = maps.Clone(pod.Annotations)
		delete(pod.Annotations, v1alpha1.ClaimAnnotation)
	}
	declaration := workload.DeclareOnPod(&pod.ObjectMeta)
	if declaration != nil {
		w.cache.AwaitBudgets(ctx, declaration.Budgets)
	}
	injection, v := verdict.Pod(&pod, w.cache.Budget)
	if injection.Gate && !v.Refused() && w.cache.WaitingIn(pod.Namespace) >= verdict.MaxWaitingPods {
		room := verdict.Crowded(workload.ReadPod(&pod), w.cache.Budget)
		room.WarnAs(v)
		v = room
	}
	if declaration != nil && !injection.Declared { // where that passes, it counts as a pod from before its claim
		pod.ObjectMeta = given
	}
	response := respond(v)
	if response.Allowed {
		response.Patches = patchesFor(&given, &pod, injection)
	}
	return response
}

// claimsOf waits for the claim of a pod without the label: it was sent here for one, which may have been stored a moment ago.
func (w *podWebhook) claimsOf(ctx context.Context, pod *corev1.Pod) (claims []*workload.Object) {
	labels := workload.ReadLabels(pod.Labels)
	w.cache.Await(ctx, func() bool {
		claims = w.cache.ClaimsOf(pod.Namespace, labels)
		return len(claims) > 0 || metav1.HasLabel(pod.ObjectMeta, v1alpha1.BudgetLabel)
	})
	return claims
}

// validate is apart from Handle since its answers quote a budget's numbers, which only the API server may hear.
func (w *podWebhook) validate(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if json.Unmarshal(request.Object.Raw, &pod) != nil {
		return admission.Allowed("") // Handle has answered for it
	}
	if injection, _ := verdict.Pod(&pod, w.cache.Budget); !injection.Gate {
		return admission.Allowed("")
	}
	return respond(w.judgeRoom(ctx, workload.ReadPod(&pod)))
}

// judgeRoom does for a pod of an unknown kind of owner what admission has done for every other's workload.
func (w *podWebhook) judgeRoom(ctx context.Context, pod *workload.Pod) verdict.Verdict {
	if pod.Owner.Known() {
		return verdict.Verdict{}
	}
	return confirmed(ctx, func() (v verdict.Verdict) {
		v = verdict.Unplanned(w.cache.Cache, pod)
		standIn, known := pod.StandIn(), w.cache.Object(pod.Owner)
		if v.Refused() || standIn == nil || known != nil && known.Declaration.Equal(pod.Declaration) {
			return v
		}
		// This webhook has no side effects, so it reserves nothing.
		if v = w.reserver.judgeAside(ctx, verdict.Change{Object: standIn, DryRun: true}); v.Code == explain.ReasonNamespace {
			return verdict.Verdict{} // it waits, like any pod from there
		}
		return v
	})
}

// patchesFor names only what changes, so that fields newer than this operator are left as they are.
func patchesFor(given *metav1.ObjectMeta, pod *corev1.Pod, injection verdict.Injection) (patches []jsonpatch.Operation) {
	set := func(path string, value any) { patches = append(patches, jsonpatch.NewOperation("add", path, value)) }

	annotations := maps.Clone(pod.Annotations)
	delete(annotations, v1alpha1.GrantAnnotation)
	for _, target := range injection.Targets {
		// The floor, so that a gate removed by hand still gives a valid pod.
		annotations[v1alpha1.SizeAnnotation(target.Index)] = strconv.Itoa(demand.SmallestSize(target.Pool))
	}
	if !maps.Equal(pod.Labels, given.Labels) {
		set("/metadata/labels", pod.Labels)
	}
	if !maps.Equal(annotations, given.Annotations) {
		set("/metadata/annotations", annotations)
	}
	if injection.Gate && !workload.HasGate(&pod.Spec) {
		set("/spec/schedulingGates", append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate}))
	}
	injectInto := func(field string, containers []corev1.Container) {
		for i := range containers {
			if env, changed := inject.Env(&containers[i], injection.Targets); changed {
				set(fmt.Sprintf("/spec/%s/%d/env", field, i), env)
			}
		}
	}
	injectInto("initContainers", pod.Spec.InitContainers)
	injectInto("containers", pod.Spec.Containers)
	return patches
}
