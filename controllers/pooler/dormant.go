package pooler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/decide"
	"github.com/poolbudget/poolbudget/internal/metrics"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/workload"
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

// dormancy is what the checks of one pod have found.
type dormancy struct {
	checking bool
	// startsWith is the revision that the pod's volume held while it was dormant.
	startsWith int
	// attempts counts the checks for this revision that found nothing of the kind.
	revision int
	attempts retry
}

// check finds out whether one pod is dormant with the file in its volume.
type check struct {
	*Controller
	budget string
	pod    *workload.Pod
	// port is the console's, or 0 while no pod has answered on it.
	port int
	// evict is set once a pod that is still being created is to be replaced.
	evict bool
}

// checked is a check's result.
type checked struct {
	pod     *podState
	dormant bool
}

func (d *dormancy) record(result checked, now time.Time) {
	if d.checking = false; result.dormant {
		d.startsWith = d.revision
	} else {
		d.attempts.fail(now, lookInterval)
	}
}

func (w *worker) startChecks(ctx context.Context, v *view, now time.Time) {
	if !w.file.known() || !w.holdsShares(v) {
		return
	}
	for _, pod := range v.pods {
		p := w.pods[pod.UID]
		d := &p.dormancy
		if d.checking || d.startsWith == w.file.Revision {
			continue
		}
		if pod.Ready || pod.Terminating() || v.grantOf(pod) <= v.podCost() || visitable(pod) && p.current() != nil {
			d.attempts = retry{}
			continue
		}
		if d.revision != w.file.Revision {
			d.revision, d.attempts = w.file.Revision, retry{}
		}
		if !w.due(d.attempts.at, now) {
			continue
		}
		d.checking = true
		next := check{
			Controller: w.Controller, budget: w.budget, pod: pod.Pod, port: w.answeringPort(v),
			evict: d.attempts.failingFor(creationTimeout, now) && replaceable(v, pod),
		}
		w.visits.Go(func() {
			result := checked{pod: p}
			_ = recovered(ctx, func() { result.dormant = next.run(ctx) }) // The pod then keeps its grant, which is reported.
			select {
			case w.checked <- result:
			case <-ctx.Done():
			}
		})
	}
}

func (w *worker) answeringPort(v *view) int {
	for _, p := range w.pods {
		if p.last != nil {
			return int(cmp.Or(v.pooler.Port, v1alpha1.DefaultPoolerPort))
		}
	}
	return 0
}

// replaceable reports whether evicting the pod stops nothing, and brings another.
func replaceable(v *view, pod decide.Holding) bool {
	return !pod.Started && !pod.Batch && pod.Owner.Kind != workload.BarePodKind && v.Budget.Enforces() && v.Budget.Spec.Resize != v1alpha1.ResizeNever
}

// run reports whether the pod was dormant both before and after its volume was updated.
func (c check) run(ctx context.Context) bool {
	pod, found, err := c.look(ctx)
	switch {
	case err != nil:
	case found == creating && c.evict && pod.Status.Phase == corev1.PodPending:
		err = c.replace(ctx, pod)
	case found == dormant:
		if err = c.annotate(ctx, c.pod); err == nil {
			select {
			case <-ctx.Done():
			case <-time.After(dormantPause):
			}
			_, found, err = c.look(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Checking a pod that is not ready", "pod", c.pod.String())
	}
	return err == nil && found == dormant
}

// look asks the API server, since the cache keeps no container's state and can lag.
func (c check) look(ctx context.Context) (*corev1.Pod, activity, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var pods corev1.PodList
	err := c.client.List(ctx, &pods, client.InNamespace(c.pod.Namespace), client.MatchingFields{"metadata.name": c.pod.Name})
	if err != nil || len(pods.Items) != 1 || pods.Items[0].UID != c.pod.UID || pods.Items[0].DeletionTimestamp != nil {
		return nil, mayRun, err
	}
	pod := &pods.Items[0]
	found := activityOf(pod)
	if found == partlyRunning && c.port != 0 && refuses(ctx, pod.Status.PodIP, c.port) {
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

// replace evicts the pod unless it has changed since it was read. Its grant counts until it has gone.
func (c check) replace(ctx context.Context, pod *corev1.Pod) error {
	if err := c.gate.CheckLease(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	unchanged := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Labels: map[string]string{v1alpha1.BudgetLabel: c.budget}}, // the admission policy asks for it
		DeleteOptions: &metav1.DeleteOptions{Preconditions: unchanged},
	}
	if err := c.client.SubResource("eviction").Create(ctx, pod, eviction); err != nil {
		return fmt.Errorf("evicting it: %w", err)
	}
	metrics.Evicted(c.budget)
	log.FromContext(ctx).Info("Evicted a pod that has not started, and could start with earlier limits", "pod", c.pod.String())
	return nil
}
