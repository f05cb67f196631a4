package workload_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestADaemonSetCountsThePodOnANodeThatWasTaintedLater(t *testing.T) {
	tainted := corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "retiring", Effect: corev1.TaintEffectNoSchedule}}}}
	nodes := map[string]*workload.Node{"plain": workload.ReadNode(&corev1.Node{}), "tainted": workload.ReadNode(&tainted)}
	for manifest, want := range map[string]int{`{}`: 1, `{"status": {"numberMisscheduled": 1}}`: 2, `{"status": {"numberMisscheduled": 4}}`: 2} {
		set, err := workload.KindNamed("DaemonSet").Decode([]byte(manifest))
		if err != nil {
			t.Fatal(err)
		}
		if got := set.Placement.Count(nodes); got != want {
			t.Errorf("%s counts %d nodes, want %d", manifest, got, want)
		}
	}
}
