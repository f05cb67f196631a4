package soak

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
	"github.com/poolbudget/poolbudget/test/harness/node"
	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

var names = []string{"api", "worker", "reports", "search"}

// Two of them have an HPA, whose steps the soak takes. In Shared its maximum is far above what fits.
var autoscaled = []string{"api", "search"}

const reservedMaximum, sharedMaximum = 4, 14

// app is a Deployment as the soak last wanted it.
type app struct{ replicas, least, most, release int }

// floor is what it needs at its peak, which for up to 4 replicas is one pod more.
func (a app) floor() int { return (a.replicas + 1) * a.least }

func (s *soak) step() {
	name := names[s.random.IntN(len(names))]
	a, exists := s.apps[name]
	replicas, least := 1+s.random.IntN(4), 1+s.random.IntN(6)
	most := least + s.random.IntN(12)
	if slices.Contains(autoscaled, name) {
		replicas = reservedMaximum
	}
	switch roll := s.random.IntN(100); {
	case roll < 18:
		s.failOperator()
	case roll < 23:
		s.switchPolicy()
	case roll < 38:
		s.spike()
	case !exists:
		s.change("joins", name, app{replicas: replicas, least: least, most: most})
	case roll < 62:
		a.release++
		s.change("deploys", name, a)
	case roll < 76:
		a.replicas = replicas
		s.change("scales", name, a)
	case roll < 94:
		a.least, a.most = least, most
		s.change("floor changes", name, a)
	default:
		s.note("departures", "%s leaves", name)
		s.Kubectl("delete", "deployment", name, "--wait=false")
		delete(s.apps, name)
	}
}

// change leaves out what does not fit. With the operator down it would be
// stored, and its rollout would then rightly never finish.
func (s *soak) change(kind, name string, a app) {
	floors := a.floor()
	for other, neighbour := range s.apps {
		if other != name {
			floors += neighbour.floor()
		}
	}
	if floors > slots {
		return
	}
	s.apps[name] = a
	s.note(kind, "%s: %d × %d to %d, release %d", name, a.replicas, a.least, a.most, a.release)
	deployment := s.Deployment(kube.App{
		Name: name, Replicas: int32(a.replicas), Pools: kube.Pool(a.least, a.most),
		URL: s.db.URL(pgtest.App), Drain: 3 * time.Second, Env: map[string]string{"RELEASE": fmt.Sprint(a.release)},
	})
	if slices.Contains(autoscaled, name) {
		deployment.Spec.Replicas = nil
	}
	// After a switch to Reserved, there may be no room until the HPAs have scaled down.
	harness.Eventually(s.T, func() (err error) {
		if kind == "scales" && deployment.Spec.Replicas != nil {
			_, err = s.Scale(name, a.replicas)
		} else {
			_, err = s.TryApply(deployment)
		}
		return err
	})
}

// switchPolicy lets the HPAs go far only in Shared.
func (s *soak) switchPolicy() {
	if s.shared = !s.shared; !s.shared {
		s.applyAutoscalers()
	}
	policy := map[bool]v1alpha1.AutoscalingPolicy{true: v1alpha1.AutoscalingShared, false: v1alpha1.AutoscalingReserved}[s.shared]
	s.note("switches to "+string(policy), "the budget switches to %s", policy)
	s.Apply(s.Budget(fmt.Sprintf("maxConnections: %d\nautoscaling: %s", slots+3, policy)))
	s.applyAutoscalers()
}

func (s *soak) maximum() int {
	if s.shared {
		return sharedMaximum
	}
	return reservedMaximum
}

func (s *soak) applyAutoscalers() {
	for _, name := range autoscaled {
		harness.Eventually(s.T, func() error {
			_, err := s.TryApply(node.Autoscaler(name, 1, s.maximum()))
			return err
		})
	}
}

// spike takes a step for each autoscaled workload at the same moment.
func (s *soak) spike() {
	var racing sync.WaitGroup
	warnings, errs := make([][]string, len(autoscaled)), make([]error, len(autoscaled))
	for i, name := range autoscaled {
		replicas := 1 + s.random.IntN(s.maximum())
		if _, exists := s.apps[name]; exists {
			s.note("steps", "%s steps to %d", name, replicas)
			racing.Go(func() { warnings[i], errs[i] = s.Scale(name, replicas) })
		}
	}
	racing.Wait()
	for i, err := range errs {
		if err != nil && strings.Contains(err.Error(), "cannot scale from") {
			s.counts["steps refused"]++
		} else if harness.Must(s.T, err); strings.Contains(strings.Join(warnings[i], " "), "is scaled to") {
			s.counts["steps shortened"]++
		}
	}
}

func (s *soak) failOperator() {
	roll := s.random.IntN(4)
	leader, standby, err := s.node.WaitForReplicas(s.T.Context())
	harness.Must(s.T, err)
	switch roll {
	case 0:
		s.note("handovers", "the leader hands over")
		harness.Must(s.T, s.node.Client.Delete(s.T.Context(), leader))
	case 1:
		s.note("operator kills", "both replicas are killed")
		s.kill(leader, standby)
	default:
		s.note("operator kills", "the leader is killed")
		s.kill(leader)
	}
}

// kill also deletes a pod that has been killed before, as if its node had gone:
// the kubelet would otherwise hold it back for up to five minutes.
func (s *soak) kill(pods ...*corev1.Pod) {
	ctx := s.T.Context()
	for _, pod := range pods {
		harness.Must(s.T, s.node.Signal(ctx, pod.Namespace, pod.Name, "KILL"))
	}
	for _, pod := range pods {
		if node.Restarts(pod) > 0 {
			harness.Must(s.T, s.node.Client.Delete(ctx, pod))
		} else {
			harness.Must(s.T, s.node.WaitForRestart(ctx, pod))
		}
	}
}

// settle waits until every rollout is complete and every workload has its guarantee.
func (s *soak) settle() {
	start, remedied := time.Now(), map[string]bool{}
	harness.Within(s.T, 4*time.Minute, func() error {
		s.countConnections()
		budget := s.GetBudget()
		if stalled := meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil {
			s.remedy(stalled.Message, remedied)
		}
		if ready := meta.FindStatusCondition(budget.Status.Conditions, v1alpha1.ConditionReady); scaleInMessage.MatchString(ready.Message) && !remedied[ready.Message] {
			remedied[ready.Message] = true
			s.note("steps taken back as the status asked", "%s", ready.Message)
			_, _ = s.TryKubectl(strings.Fields(scaleInMessage.FindStringSubmatch(ready.Message)[1])...) // The status may be a moment old.
		}
		for name := range s.apps {
			if err := s.RolledOut(name); err != nil {
				return err
			}
		}
		return harness.Equal("Ready", meta.IsStatusConditionTrue(budget.Status.Conditions, v1alpha1.ConditionReady), true)
	})
	s.longestRound = max(s.longestRound, time.Since(start))
}

// remedy does what Stalled asks of a person, once for each pod that it names.
func (s *soak) remedy(message string, done map[string]bool) {
	_, command, found := strings.Cut(message, "Replace it: kubectl ")
	if pod := podInMessage.FindString(message); found && !done[pod] {
		done[pod] = true
		s.note("pods replaced as Stalled asked", "%s", message)
		if _, err := s.TryKubectl(strings.Fields(command)...); err != nil {
			s.T.Log(err) // The status may be a moment old.
		}
	}
}

var podInMessage, scaleInMessage = regexp.MustCompile(`Pod \S+`), regexp.MustCompile(`kubectl (-n \S+ scale \S+ --replicas=\d+)`)
