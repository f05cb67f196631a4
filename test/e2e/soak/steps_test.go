package soak

import (
	"fmt"
	"regexp"
	"strings"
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

// app is a Deployment as the soak last wanted it.
type app struct{ replicas, least, most, release int }

// floor is what it needs at its peak, which for up to 4 replicas is one pod more.
func (a app) floor() int { return (a.replicas + 1) * a.least }

func (s *soak) step() {
	name := names[s.random.IntN(len(names))]
	a, exists := s.apps[name]
	replicas, least := 1+s.random.IntN(4), 1+s.random.IntN(6)
	most := least + s.random.IntN(12)
	switch roll := s.random.IntN(100); {
	case roll < 18:
		s.failOperator()
	case !exists:
		s.change("joins", name, app{replicas: replicas, least: least, most: most})
	case roll < 45:
		a.release++
		s.change("deploys", name, a)
	case roll < 70:
		a.replicas = replicas
		s.change("scales", name, a)
	case roll < 92:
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
	if kind == "scales" {
		_, err := s.Scale(name, a.replicas)
		harness.Must(s.T, err)
	} else {
		s.Apply(deployment)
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

var podInMessage = regexp.MustCompile(`Pod \S+`)
