// Package cluster keeps a cache.Cache up to date with the API server. It stores
// only what can bear on a budget, so pods cost no memory unless they have the label, or their namespace has claims.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Watcher is one replica's view of the cluster.
type Watcher struct {
	*cache.Cache
	client client.WithWatch
	pods   *reflector
	synced chan struct{}
	// reached holds, for each kind, the version that its watch has delivered.
	reached sync.Map
	// seen holds the last version of each workload, deleted ones included, for longer than a reservation lives.
	seen *utilcache.Expiring
	// unlabelled holds how to stop the watch of each workload's unlabelled pods.
	unlabelled sync.Map
	claimable  claimableWatches
}

// New returns a watcher whose cache fills once it is started.
func New(reader client.WithWatch) *Watcher {
	w := &Watcher{Cache: cache.New(), client: reader, synced: make(chan struct{}), seen: utilcache.NewExpiring()}
	w.pods, w.claimable.byNamespace = w.podReflector(), map[string]*claimableWatch{}
	return w
}

// Synced is closed once every kind has been listed.
func (w *Watcher) Synced() <-chan struct{} { return w.synced }

// NeedLeaderElection is false: every replica answers admission from its own view.
func (w *Watcher) NeedLeaderElection() bool { return false }

// Start watches the cluster until ctx ends.
func (w *Watcher) Start(ctx context.Context) error {
	w.claimable.running = ctx
	listed := []<-chan struct{}{w.budgetReflector().run(ctx), w.namespaceReflector().run(ctx), w.nodeReflector().run(ctx), w.pods.run(ctx)}
	for _, kind := range workload.Kinds {
		if kind.Custom {
			listed = append(listed, w.followCRD(ctx, kind))
			continue
		}
		list, err := w.client.Scheme().New(kind.Resource.GroupVersion().WithKind(kind.Name + "List"))
		if err != nil {
			return fmt.Errorf("watch %s: %w", kind.Name, err)
		}
		listed = append(listed, w.workloadReflector(kind, list.(client.ObjectList)).run(ctx))
	}
	if await(ctx, listed...) == nil {
		close(w.synced)
		debug.FreeOSMemory() // the first lists' garbage, which an idle process would keep for minutes
	}
	wait.UntilWithContext(ctx, w.sweepClaimable, time.Minute)
	return nil
}

// Ready is a readiness check.
func (w *Watcher) Ready(*http.Request) error {
	select {
	case <-w.synced:
		return nil
	default:
		return errors.New("the cluster has not been listed yet")
	}
}

// RelistPods returns once the cache shows every pod as the API server held it at the call.
func (w *Watcher) RelistPods(ctx context.Context) error { return w.pods.relist(ctx) }
