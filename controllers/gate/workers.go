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

// retries come within seconds however long a failure has lasted, since pods wait for this work.
func retries[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](10*time.Millisecond, 3*time.Second)
}

// addWorkers adds a controller that the gate feeds itself, and returns its queue.
func addWorkers[T comparable](mgr manager.Manager, name string, workers int, work func(context.Context, T) (reconcile.Result, error)) (workqueue.TypedDelayingInterface[T], error) {
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(retries[T](), workqueue.TypedRateLimitingQueueConfig[T]{Name: name})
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
