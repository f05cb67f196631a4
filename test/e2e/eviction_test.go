package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// shortDrain is long enough for old and new pods to overlap.
const shortDrain = 2 * time.Second

// guardedServer is a server with so many slots for applications, and a budget
// that says so. The test fails if the server ever refuses a connection, or if
// more than the slots were ever granted.
func guardedServer(t *testing.T, slots int) (s *kube.Scope, url string) {
	t.Helper()
	maxConnections := strconv.Itoa(slots + 3)
	db := pgtest.Start(t, pgtest.Options{Settings: map[string]string{"max_connections": maxConnections}})
	s = cluster.Scope(t)
	s.ApplyBudget("maxConnections: " + maxConnections)
	history := s.Follow()
	t.Cleanup(func() {
		harness.Must(t, harness.Equal("refused connections", db.Refusals(), 0))
		kube.AtMost(t, "connections granted at once", history.Extremes().MostGranted, slots)
	})
	return s, db.URL(pgtest.App)
}

func TestALargeLonePodScalesUpAndRollsOut(t *testing.T) {
	t.Parallel()
	s, url := guardedServer(t, 97)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(20, 48), URL: url, Drain: shortDrain})
	s.WaitSizes("api", 48)
	large, history := s.Pods("api")[0].Name, s.Follow()

	// 48 + 20 + 20 leave no room for a surge pod, and none of three pods may be unavailable.
	_, err := s.Scale("api", 3)
	harness.Must(t, err)
	s.WaitRollout("api")
	s.Restart("api")
	s.WaitRollout("api")

	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitEvent("Resized "+large, "it holds 48 connections", "the plan gives it 24")
	seen := history.Extremes()
	harness.Must(t, harness.Equal("evicted pods", strings.Join(seen.Evicted, " "), large))
	harness.Must(t, harness.Equal("fewest ready pods", seen.FewestReady["api"], 1))
}

func TestANewcomerEvictsOnlyWhatItNeedsWithinADisruptionBudget(t *testing.T) {
	t.Parallel()
	s, url := guardedServer(t, 30)
	s.Deploy(kube.App{Name: "api", Replicas: 4, Pools: kube.Pool(2, 6), URL: url, Drain: shortDrain})
	s.WaitSizes("api", 6, 6, 6, 6)
	keep := func(pods int) {
		s.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: api},
  spec: {selector: {matchLabels: {app: api}}, minAvailable: ` + strconv.Itoa(pods) + `}}`)
	}
	keep(4)
	history := s.Follow()

	// 24 held + 2 for api's surge + 10 for the newcomer is 6 too many, and each eviction frees 4.
	warnings := s.Apply(s.Deployment(kube.App{Name: "worker", Replicas: 1, Pools: kube.Pool(5, 5), URL: url}))
	kube.Says(t, strings.Join(warnings, "\n"), "/api from 6 to 4", "Some pods will wait", "evicts 2 pods")
	stalled := s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonReplacementNeeded)
	kube.Says(t, stalled.Message, "Pod "+s.Name+"/api-", "its PodDisruptionBudget does not allow it")
	harness.Must(t, harness.Equal("evictions against the disruption budget", len(history.Extremes().Evicted), 0))

	keep(3)
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	s.WaitRollout("worker")
	s.WaitRollout("api")
	harness.Consistently(t, 3*time.Second, func() error { return harness.Equal("evictions", len(history.Extremes().Evicted), 2) })
	seen := history.Extremes()
	harness.Must(t, harness.Equal("most evictions at once", seen.MostEvicted, 1))
	harness.Must(t, harness.Equal("fewest ready pods", seen.FewestReady["api"], 3))
}

func TestStalledNamesThePodThatCannotBeEvicted(t *testing.T) {
	t.Parallel()
	s, url := guardedServer(t, 20)
	s.Deploy(kube.App{Name: "api", Replicas: 1, Pools: kube.Pool(2, 10), URL: url, Drain: shortDrain})
	lone, history := s.Pods("api")[0].Name, s.Follow()
	explanation := []string{"Pod " + s.Name + "/" + lone + " holds 10 where the plan gives it 4", "only ready pod"}

	warnings := s.Apply(s.Deployment(kube.App{Name: "worker", Replicas: 2, Pools: kube.Pool(4, 4), URL: url}))
	kube.Says(t, strings.Join(warnings, "\n"), explanation...)
	stalled := s.WaitCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonReplacementNeeded)
	kube.Says(t, stalled.Message, explanation...)
	s.WaitRollout("worker")
	s.Restart("worker")
	s.WaitEvent(append(explanation, "WaitingForRoom worker-")...)

	_, remedy, _ := strings.Cut(stalled.Message, "Replace it: kubectl ")
	s.Kubectl(strings.Fields(remedy)...)
	s.WaitRollout("api")
	s.WaitRollout("worker")
	s.WaitCondition(v1alpha1.ConditionReady, metav1.ConditionTrue)
	seen := history.Extremes()
	harness.Must(t, harness.Equal("evictions", len(seen.Evicted), 0))
	harness.Must(t, harness.Equal("fewest ready pods", seen.FewestReady["api"], 1))
}
