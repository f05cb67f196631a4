package gate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// addWorkers adds a controller that the gate feeds itself, and returns its queue.
// Pods wait for this work, so a failure is retried within seconds however long it has lasted.
func addWorkers[T comparable](mgr manager.Manager, name string, workers int, work func(context.Context, T) (reconcile.Result, error)) (workqueue.TypedDelayingInterface[T], error) {
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[T](10*time.Millisecond, 3*time.Second),
		workqueue.TypedRateLimitingQueueConfig[T]{Name: name})
	_, err := controller.NewTyped(name, mgr, controller.TypedOptions[T]{
		Reconciler:              reconcile.TypedFunc[T](work),
		MaxConcurrentReconciles: workers,
		NewQueue:                func(string, workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] { return queue },
	})
	return queue, err
}

// requestTimeout keeps a request that hangs from holding a worker.
const requestTimeout = 10 * time.Second

func protobuf(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return config
}
