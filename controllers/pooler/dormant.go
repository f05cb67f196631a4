package pooler

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/controllers/apiserver"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

// A pod in which no PgBouncer runs has no console to show that its connections are
// gone. It holds none, so its grant can fall once it is sure to start with the new file.

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;patch
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create

const (
	// dormantPause is several times what a kubelet takes to update a volume, and to report a start.
	dormantPause = 3 * time.Second
	// creationTimeout is how long a pod that is being created may keep a grant that is too high.
	creationTimeout = 30 * time.Second
)

// activity is what a pod's status says of its PgBouncer.
type activity int

const (
	// mayRun: it runs, or that cannot be ruled out.
	mayRun activity = iota
	// dormant: no kubelet has taken the pod up, or one waits to try it again, and updates its volumes meanwhile.
	dormant
	// partlyRunning: one container is dormant and another runs. Either may be PgBouncer.
	partlyRunning
	// creating: a kubelet is at work on it. It can go on to start PgBouncer with the file as first mounted.
	creating
)

func activityOf(pod *corev1.Pod) activity {
	var running, waits, failed bool
	for _, container := range pod.Status.ContainerStatuses {
		switch waiting := container.State.Waiting; {
		case container.State.Terminated != nil:
			failed = true
		case waiting == nil:
			running = true
		case slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
			waits = true
		default:
			failed = true
		}
	}
	for _, container := range pod.Status.InitContainerStatuses {
		running = running || !waits && container.State.Running != nil
	}
	switch {
	case waits && !running:
		return creating
	case waits || running && !failed:
		return mayRun
	case running:
		return partlyRunning
	}
	return dormant
}

// checkDormant reports whether the pod was dormant both before and after its volume
// was updated. With replace, it evicts a pod that is still being created.
func (r *Reconciler) checkDormant(ctx context.Context, o *orders, replace bool) bool {
	pod, found, err := r.readActivity(ctx, o)
	switch {
	case err != nil:
	case found == creating && replace && pod.Status.Phase == corev1.PodPending:
		err = r.evict(ctx, o.budget, pod)
	case found == dormant:
		if err = r.syncVolume(ctx, o.pod, dormantPause); err == nil {
			_, found, err = r.readActivity(ctx, o)
		}
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Checking a pod that is not ready")
	}
	return err == nil && found == dormant
}

// readActivity asks the API server, since the cache keeps no container's state and can lag.
func (r *Reconciler) readActivity(ctx context.Context, o *orders) (*corev1.Pod, activity, error) {
	ctx, cancel := context.WithTimeout(ctx, apiserver.RequestTimeout)
	defer cancel()
	var pods corev1.PodList
	err := r.API.List(ctx, &pods, client.InNamespace(o.pod.Namespace), client.MatchingFields{"metadata.name": o.pod.Name})
	if err != nil || len(pods.Items) != 1 || pods.Items[0].UID != o.pod.UID || pods.Items[0].DeletionTimestamp != nil {
		return nil, mayRun, err
	}
	pod := &pods.Items[0]
	found := activityOf(pod)
	if found == partlyRunning && o.provenPort != 0 && refuses(ctx, pod.Status.PodIP, o.provenPort) {
		found = dormant
	}
	return pod, found, nil
}

// refuses reports whether the pod itself answers that nothing listens on the port.
func refuses(ctx context.Context, ip string, port int) bool {
	if ip == "" {
		return false
	}
	conn, err := (&net.Dialer{Timeout: pgbouncer.Timeout}).DialContext(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(port)))
	if err == nil {
		_ = conn.Close() // Nothing was sent.
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// evict evicts the pod unless it has changed since it was read. Its grant counts until it has gone.
func (r *Reconciler) evict(ctx context.Context, budget string, pod *corev1.Pod) error {
	eviction := apiserver.Eviction(budget, pod.Namespace, pod.Name, metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	err := r.write(ctx, func(ctx context.Context) error { return r.API.SubResource("eviction").Create(ctx, pod, eviction) })
	if err != nil {
		return fmt.Errorf("evicting it: %w", err)
	}
	metrics.Evicted(budget)
	log.FromContext(ctx).Info("Evicted a pod that has not started, and could start with earlier limits")
	return nil
}
