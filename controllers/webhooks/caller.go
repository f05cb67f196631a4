package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/controllers/configurations"
)

const podPath, validatePath = "/mutate-pods", "/validate/"

var secretPath = regexp.MustCompile(`^` + validatePath + `[a-z2-7]{26,}$`)

// callerCheck lets only the API server reach the webhooks that judge changes. An API
// server shows no credentials unless the cluster was set up for that, so the
// proof is a random path, which is kept nowhere but in the webhook configuration.
// These webhooks fail open, so a wrong path costs a check, and never a request.
type callerCheck struct {
	client client.Client
	// path is nil until the configuration has been read, and empty while there is none.
	path atomic.Pointer[string]
}

func (c *callerCheck) setup(mgr manager.Manager) error {
	own := configurations.Named(configurations.Key.Name)
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("webhook-path").For(&admissionv1.ValidatingWebhookConfiguration{}, builder.OnlyMetadata, own).
			WatchesMetadata(&admissionv1.MutatingWebhookConfiguration{}, &handler.EnqueueRequestForObject{}, own).
			WatchesRawSource(configurations.AtStart()).
			WithOptions(controller.Options{NeedLeaderElection: new(false)}).Complete(c),
		mgr.AddReadyzCheck("path", func(*http.Request) error {
			if c.path.Load() == nil {
				return errors.New("the validating webhooks have no path yet")
			}
			return nil
		}),
	)
}

func (c *callerCheck) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := c.path.Load(); path == nil || subtle.ConstantTimeCompare([]byte(*path), []byte(r.URL.Path)) == 0 {
			http.NotFound(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Reconcile gives each of them the path that one has, or else a new one.
func (c *callerCheck) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var path string
	for _, kind := range []configurations.Kind{configurations.Validating, configurations.Mutating} {
		known := path
		changed, err := configurations.Edit(ctx, c.client, kind, func(targets []map[string]any) {
			path = cmp.Or(known, secretPathIn(targets))
			// Before the write, which the API server may act on before it has answered.
			c.path.Store(new(path))
			for _, target := range targets {
				if service, ok := target["service"].(map[string]any); ok && service["path"] != podPath {
					service["path"] = path
				}
			}
		})
		if err != nil {
			return reconcile.Result{}, err
		}
		if changed {
			log.FromContext(ctx).Info("Wrote the webhooks' path", "kind", kind)
		}
	}
	c.path.Store(&path)
	return reconcile.Result{}, nil
}

func secretPathIn(targets []map[string]any) string {
	for _, target := range targets {
		if stored, _, _ := unstructured.NestedString(target, "service", "path"); secretPath.MatchString(stored) {
			return stored
		}
	}
	return validatePath + strings.ToLower(rand.Text())
}
