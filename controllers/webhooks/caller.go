package webhooks

import (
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
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolbudget/poolbudget/controllers/configurations"
)

const validatePath = "/validate/"

var secretPath = regexp.MustCompile(`^` + validatePath + `[a-z2-7]{26,}$`)

// callerCheck lets only the API server reach the validating webhooks. An API
// server shows no credentials unless the cluster was set up for that, so the
// proof is a random path, which is kept nowhere but in the webhook configuration.
// These webhooks fail open, so a wrong path costs a check, and never a request.
type callerCheck struct {
	client client.Client
	// path is nil until the configuration has been read, and empty while there is none.
	path atomic.Pointer[string]
}

func (c *callerCheck) setup(mgr manager.Manager) error {
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("webhook-path").For(&admissionv1.ValidatingWebhookConfiguration{}, builder.OnlyMetadata).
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

// Reconcile gives every validating webhook the path that one of them has, or else a new one.
func (c *callerCheck) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var path string
	changed, err := configurations.Edit(ctx, c.client, configurations.Validating, func(targets []map[string]any) {
		path = validatePath + strings.ToLower(rand.Text())
		for _, target := range targets {
			if stored, _, _ := unstructured.NestedString(target, "service", "path"); secretPath.MatchString(stored) {
				path = stored
				break
			}
		}
		// Before the write, which the API server may act on before it has answered.
		c.path.Store(new(path))
		for _, target := range targets {
			if service, ok := target["service"].(map[string]any); ok {
				service["path"] = path
			}
		}
	})
	if changed {
		log.FromContext(ctx).Info("Wrote the validating webhooks' path")
	}
	if err == nil {
		c.path.Store(&path)
	}
	return reconcile.Result{}, err
}
