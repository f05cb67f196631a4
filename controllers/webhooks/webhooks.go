// Package webhooks answers the API server's admission requests: it reads, asks
// package verdict, and replies.
package webhooks

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolbudget/poolbudget/controllers/cluster"
	"github.com/poolbudget/poolbudget/internal/explain"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/verdict"
)

// answerTimeout ends every wait while there is still time to answer: what the API server gives up on passes unchecked.
const answerTimeout = 3 * time.Second

// Setup registers the webhooks. exempt starts with the operator's own namespace, and stopping ends a moment before the manager stops.
func Setup(stopping context.Context, mgr manager.Manager, cache *cluster.Watcher, router Router, exempt []string) error {
	workloads := &workloadWebhook{
		cache:    cache,
		router:   router,
		reserver: newReserver(cache, mgr.GetAPIReader(), mgr.GetClient(), exempt[0]),
		exempt:   exempt,
	}
	pods, budgets := &podWebhook{cache, workloads.reserver}, &budgetWebhook{cache}
	validate := admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		switch request.Kind.Kind {
		case "Pod":
			return pods.validate(ctx, request)
		case "DatabaseBudget":
			return budgets.Handle(ctx, request)
		default:
			return workloads.Handle(ctx, request)
		}
	})
	callers := &callerCheck{client: mgr.GetClient()}
	mgr.GetWebhookServer().Register(podPath, serve(stopping, cache, pods))
	// A pattern, since what is registered shows in the metrics and the log.
	mgr.GetWebhookServer().Register(validatePath+"{token}", callers.guard(serve(stopping, cache, validate)))
	return callers.setup(mgr)
}

// serve holds requests back until the cluster has been listed: a verdict on part of it would be wrong.
func serve(stopping context.Context, cache *cluster.Watcher, handler admission.Handler) http.Handler {
	next := &admission.Webhook{Handler: handler}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stopping.Err() != nil {
			// An API server keeps its connections, and would send a request just as one is closed.
			w.Header().Set("Connection", "close")
		}
		select {
		case <-cache.Synced():
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

func respond(v verdict.Verdict) admission.Response {
	response := admission.Allowed("")
	if v.Refused() {
		metrics.Rejected(v.Budget, v.Code)
		response = admission.Denied(explain.Message(v.Refusal))
	} else if v.Replicas > 0 {
		response.Patches = []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/replicas", v.Replicas)}
	}
	for _, warning := range v.Warnings() {
		unchecked, _ := warning.(explain.Unchecked)
		if fault, ok := errors.AsType[*recovery.Panic](unchecked.Cause); ok {
			log.Log.Error(fault, "Judging a change panicked", "stack", fault.Stack)
		}
		if message := explain.Message(warning); !slices.Contains(response.Warnings, message) {
			response.Warnings = append(response.Warnings, message)
		}
	}
	return response
}
