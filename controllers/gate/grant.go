package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/release"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=patch

// podPatch is a strategic merge patch.
type podPatch struct {
	Metadata patchMetadata   `json:"metadata"`
	Spec     json.RawMessage `json:"spec,omitempty"`
}

type patchMetadata struct {
	// UID makes the patch apply to that pod only, and not to a successor of its name.
	UID types.UID `json:"uid,omitempty"`
	// ResourceVersion makes the patch apply to that version only.
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Annotations     map[string]string `json:"annotations"`
}

func grantPatch(pod *workload.Pod) podPatch {
	annotations := map[string]string{v1alpha1.GrantAnnotation: pod.GrantText()}
	for index, size := range pod.Sizes {
		annotations[v1alpha1.SizeAnnotation(index)] = strconv.Itoa(size)
	}
	return podPatch{Metadata: patchMetadata{ResourceVersion: pod.Version.String(), Annotations: annotations}}
}

func (g *Gate) patchPod(ctx context.Context, namespace, name string, patch podPatch) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if err := g.lease.Check(); err != nil {
		return err
	}
	// A retry by the client itself would skip the check above.
	return g.clientset.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).
		Namespace(namespace).Resource("pods").Name(name).Param("fieldManager", release.FieldManager).Body(body).Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error()
}

// sendGrant writes a pod's sizes and grant and removes its gate, in one patch.
// It repeats that until the pod's version moves on, since the grant counts until then.
func (g *Gate) sendGrant(ctx context.Context, uid types.UID) (reconcile.Result, error) {
	stored, ok := g.pending.Load(uid)
	if !ok {
		return reconcile.Result{}, nil
	}
	grant := stored.(*decide.Grant)
	patch := grantPatch(grant.Pod)
	patch.Spec = json.RawMessage(release.SpecWithoutGate)

	err := g.patchPod(ctx, grant.Pod.Namespace, grant.Pod.Name, patch)
	if err == nil {
		g.granted(grant)
	} else if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && g.stillAssumed(grant.Pod) {
		if denied(err) || apierrors.IsInternalError(err) { // the latter is how a broken webhook shows
			g.events.Event(podReference(grant.Pod), corev1.EventTypeWarning, decide.ReasonGrantFailed, bounded.Message("The patch that starts the pod was refused: "+err.Error()))
		}
		g.tell(grant.Pod.Declaration.Budget, func(d *decide.Decider) { d.GrantFailed(grant.Pod, bounded.Text(err.Error(), 500), time.Now()) })
		return reconcile.Result{}, fmt.Errorf("grant %s: %w", grant.Pod, err)
	}
	g.pending.CompareAndDelete(uid, grant)
	return reconcile.Result{}, nil
}

// denied reports whether a policy or a webhook refused a request, as opposed to the request failing.
func denied(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

func (g *Gate) stillAssumed(pod *workload.Pod) (assumed bool) {
	g.cache.With(func(index *demand.Index) {
		current := index.Pod(pod.UID)
		assumed = current != nil && current.Version == pod.Version
	})
	return assumed
}
