// Package configurations edits the parts of the operator's webhook
// configurations that the chart leaves out: the CA, and the secret path.
package configurations

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/poolbudget/poolbudget/internal/release"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=get;update,resourceNames=poolbudget

// Kind is one of the two configurations.
type Kind string

// The kinds.
const (
	Mutating   Kind = "MutatingWebhookConfiguration"
	Validating Kind = "ValidatingWebhookConfiguration"
)

// Key names either configuration.
var Key = client.ObjectKey{Name: release.WebhookConfiguration}

// Edit shows edit each webhook's clientConfig, and stores what it changed. It
// does nothing if the configuration is missing, as after a release.
func Edit(ctx context.Context, c client.Client, kind Kind, edit func(targets []map[string]any)) (changed bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		// Unstructured, so that fields newer than this operator are left as they are.
		configuration := &unstructured.Unstructured{}
		configuration.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(string(kind)))
		if err := c.Get(ctx, Key, configuration); err != nil {
			return err
		}
		before := configuration.DeepCopy()
		webhooks, _ := configuration.Object["webhooks"].([]any)
		targets := make([]map[string]any, len(webhooks))
		for i, webhook := range webhooks {
			targets[i] = webhook.(map[string]any)["clientConfig"].(map[string]any)
		}
		edit(targets)
		if changed = !equality.Semantic.DeepEqual(before, configuration); !changed {
			return nil
		}
		return c.Update(ctx, configuration)
	})
	return changed && err == nil, client.IgnoreNotFound(err)
}

// Named keeps a watch to the configurations of these names.
func Named(names ...string) builder.Predicates {
	return builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool { return slices.Contains(names, object.GetName()) }))
}

// AtStart has a controller run once even if nothing that it watches exists.
func AtStart() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{NamespacedName: Key})
		return nil
	})
}
