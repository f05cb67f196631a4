package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// History follows every change to a scope's pods, so that a test can check what
// held at all times. It shares no code with the operator.
type History struct {
	budget string

	mutex       sync.Mutex
	mostGranted int
	mostEvicted int
	fewestReady map[string]int
	mostReady   map[string]int
	mostDown    map[string]int
	longestWait map[string]time.Duration
	gatedSince  map[types.UID]time.Time
	evicted     map[string]bool
}

// Follow starts a History, which ends with the test.
func (s *Scope) Follow() *History {
	s.T.Helper()
	h := &History{
		budget: s.Name, mostReady: map[string]int{}, mostDown: map[string]int{},
		longestWait: map[string]time.Duration{}, evicted: map[string]bool{},
	}
	reflector := cache.NewReflectorWithOptions(
		cache.NewListWatchFromClient(s.Cluster.Clientset.CoreV1().RESTClient(), "pods", s.Name, fields.Everything()),
		&corev1.Pod{}, cache.NewUndeltaStore(h.note, cache.MetaNamespaceKeyFunc),
		cache.ReflectorOptions{Backoff: &wait.Backoff{Duration: 250 * time.Millisecond}})
	go reflector.RunWithContext(s.T.Context())
	harness.Eventually(s.T, func() error { return harness.Equal("pods listed", reflector.LastSyncResourceVersion() != "", true) })
	return h
}

// note takes in all pods as they are after one change.
func (h *History) note(pods []any) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	granted, evicted, ready, gatedSince := 0, 0, map[string]int{}, map[types.UID]time.Time{}
	for _, item := range pods {
		pod := item.(*corev1.Pod)
		app := pod.Labels["app"]
		since, waited := h.gatedSince[pod.UID]
		if waited {
			h.longestWait[app] = max(h.longestWait[app], time.Since(since))
		} else {
			since = time.Now()
		}
		switch {
		case Gated(pod):
			gatedSince[pod.UID] = since
			continue
		case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
			continue
		case pod.DeletionTimestamp == nil && hasCondition(pod, corev1.PodReady):
			ready[app]++
		case pod.DeletionTimestamp != nil && hasCondition(pod, corev1.DisruptionTarget):
			h.evicted[pod.Name] = true
			evicted++
		}
		granted += Granted(pod, h.budget)
	}
	h.mostGranted, h.mostEvicted, h.gatedSince = max(h.mostGranted, granted), max(h.mostEvicted, evicted), gatedSince
	if h.fewestReady == nil {
		h.fewestReady = ready
	}
	for app, fewest := range h.fewestReady {
		h.fewestReady[app] = min(fewest, ready[app])
		h.mostReady[app] = max(h.mostReady[app], ready[app])
		h.mostDown[app] = max(h.mostDown[app], h.mostReady[app]-ready[app])
	}
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// Granted is what a pod's annotation says that it may open of a budget's capacity.
func Granted(pod *corev1.Pod, budget string) int {
	var grant v1alpha1.Grant
	_ = json.Unmarshal([]byte(pod.Annotations[v1alpha1.GrantAnnotation]), &grant) // A pod may have none.
	return grant.Connections[budget]
}

// Extremes are the most and the least that a History has seen.
type Extremes struct {
	// MostGranted is the most connections granted at once, to draining pods too.
	MostGranted int
	// MostEvicted is the most evicted pods that drained at once.
	MostEvicted int
	// Evicted names every evicted pod.
	Evicted []string
	// FewestReady is for each app that had ready pods at the start.
	FewestReady map[string]int
	// MostDown is for the same apps: how far the ready pods fell below the most that had been ready.
	MostDown map[string]int
	// LongestWait is for each app: the longest that one of its pods was at the gate.
	LongestWait map[string]time.Duration
}

// Extremes sums up the history so far.
func (h *History) Extremes() Extremes {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return Extremes{
		h.mostGranted, h.mostEvicted, slices.Sorted(maps.Keys(h.evicted)),
		maps.Clone(h.fewestReady), maps.Clone(h.mostDown), maps.Clone(h.longestWait),
	}
}

// NoEvictions is an error once a pod has been evicted.
func (h *History) NoEvictions() error {
	return harness.Equal("evicted pods", strings.Join(h.Extremes().Evicted, " "), "")
}
