package workload_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/internal/workload"
)

func decode(t *testing.T, kind, fields string) *workload.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte("{metadata: {namespace: shop, name: api}, " + fields + "}"))
	if err != nil {
		t.Fatal(err)
	}
	manifest, err := workload.KindNamed(kind).Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return manifest.Object
}

func TestPeakOfEachKind(t *testing.T) {
	for _, test := range []struct{ kind, fields, want string }{
		{"Deployment", `spec: {}`, "2: replicas 1 + surge 1"},
		{"Deployment", `spec: {replicas: 10}`, "13: replicas 10 + surge 3"},
		{"Deployment", `spec: {replicas: 12}`, "15: replicas 12 + surge 3"},
		{"Deployment", `spec: {replicas: 0, strategy: {rollingUpdate: {maxSurge: 5}}}`, "0: replicas 0"},
		{"Deployment", `spec: {replicas: 3, strategy: {rollingUpdate: {maxSurge: 0}}}`, "3: replicas 3"},
		{"Deployment", `spec: {replicas: 3, strategy: {rollingUpdate: {maxSurge: 1%}}}`, "4: replicas 3 + surge 1"},
		{"Deployment", `spec: {replicas: 3, strategy: {type: Recreate}}`, "3: replicas 3"},
		{"Deployment", `spec: {replicas: 2147483647}`, "2147483647: replicas 2147483647 + surge 536870912"},
		{"StatefulSet", `spec: {replicas: 3}`, "3: replicas 3"},
		{"ReplicaSet", `spec: {}`, "1: replicas 1"},
		{"Job", `spec: {parallelism: 5}`, "5: parallelism 5"},
		{"Job", `spec: {parallelism: 5, completions: 2}`, "2: parallelism 2"},
		{"Job", `spec: {parallelism: 5}, status: {conditions: [{type: Failed, status: "True"}]}`, "0: parallelism 0"},
		{"Job", `spec: {}, status: {conditions: [{type: Complete, status: "False"}]}`, "1: parallelism 1"},
		{"CronJob", `spec: {jobTemplate: {spec: {parallelism: 4}}}`, "4: parallelism 4"},
		{"CronJob", `spec: {suspend: true, jobTemplate: {spec: {parallelism: 4}}}`, "0: parallelism 0"},
		{"ScaledJob", `spec: {}`, "100: maxReplicaCount 100"},
		{"ScaledJob", `spec: {maxReplicaCount: 3, jobTargetRef: {parallelism: 2}}`, "6: maxReplicaCount 3 × parallelism 2"},
		{"ScaledJob", `spec: {maxReplicaCount: 5, scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: "0.5"}}`, "10: maxReplicaCount 5 + surge 5"},
		{"ScaledJob", `spec: {maxReplicaCount: 3, jobTargetRef: {parallelism: 2}, scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: "0.8"}}`, "8: maxReplicaCount 3 × parallelism 2 + surge 2"},
		{"ScaledJob", `spec: {maxReplicaCount: 5, scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: half}}`, "5: maxReplicaCount 5"},
		{"ScaledJob", `spec: {maxReplicaCount: 5, scalingStrategy: {strategy: accurate, customScalingRunningJobPercentage: "0.5"}}`, "5: maxReplicaCount 5"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {}}}`, "5: replicas 4 + surge 1"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {maxSurge: 1, trafficRouting: {}}}}`, "12: replicas 4 + surge 4 + 4 of a third revision"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {trafficRouting: {}, steps: [{pause: {}}, {setWeight: 20}]}}}`, "9: replicas 4 + surge 4 + 1 of a third revision"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {trafficRouting: {}, steps: [{setCanaryScale: {replicas: 7}}]}}}`, "18: replicas 4 + surge 7 + 7 of a third revision"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {trafficRouting: {maxTrafficWeight: 1000}, steps: [{setWeight: 200}, {setCanaryScale: {weight: 1000}}]}}}`, "9: replicas 4 + surge 4 + 1 of a third revision"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {trafficRouting: {maxTrafficWeight: 10}, steps: [{setCanaryScale: {weight: 15}}]}}}`, "16: replicas 4 + surge 6 + 6 of a third revision"},
		{"Rollout", `spec: {replicas: 10, strategy: {canary: {dynamicStableScale: true, trafficRouting: {}, steps: [{setWeight: 50}]}}}`, "21: replicas 10 + surge 10 + 1 of a third revision"},
		{"Rollout", `spec: {replicas: 10, strategy: {canary: {dynamicStableScale: true, trafficRouting: {}, steps: [{setWeight: 80}]}}}`, "28: replicas 10 + surge 10 + 8 of a third revision"},
		{"Rollout", `spec: {replicas: 2, strategy: {canary: {minPodsPerReplicaSet: 3, trafficRouting: {}, steps: [{setWeight: 5}]}}}`, "8: replicas 2 + surge 3 + 3 of a third revision"},
		{"Rollout", `spec: {replicas: 4, strategy: {canary: {steps: [{experiment: {templates: [{}, {replicas: 2}]}}, {experiment: {templates: [{}]}}]}}}`, "8: replicas 4 + surge 1 + 3 of an experiment"},
		{"Rollout", `spec: {replicas: 0, strategy: {canary: {steps: [{experiment: {templates: [{}]}}]}}}`, "0: replicas 0"},
		{"Rollout", `spec: {replicas: 4, strategy: {blueGreen: {previewReplicaCount: 1}}}`, "12: replicas 4 + surge 4 + 4 of a third revision"},
		{"Rollout", `spec: {replicas: 4, strategy: {blueGreen: {scaleDownDelayRevisionLimit: 0}}}`, "8: replicas 4 + surge 4"},
		{"Rollout", `spec: {replicas: 4, strategy: {blueGreen: {scaleDownDelayRevisionLimit: 0, postPromotionAnalysis: {}}}}`, "12: replicas 4 + surge 4 + 4 of a third revision"},
		{"Pooler", `spec: {instances: 2}`, "3: instances 2 + surge 1"},
	} {
		peak := workload.PeakOf(decode(t, test.kind, test.fields), nil, 0)
		if got := fmt.Sprintf("%d: %s", peak.Pods, peak); got != test.want {
			t.Errorf("%s {%s}: got %s, want %s", test.kind, test.fields, got, test.want)
		}
	}
}

func TestPeakUnderAutoscalers(t *testing.T) {
	hpa := func(most int) *workload.Object {
		return decode(t, "HorizontalPodAutoscaler", fmt.Sprintf(`spec: {maxReplicas: %d, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}`, most))
	}
	deployment, scaled := decode(t, "Deployment", `spec: {replicas: 8}`), decode(t, "ScaledObject", `spec: {scaleTargetRef: {name: api}}`)
	owned := hpa(100)
	owned.Owner = scaled.Ref
	for _, test := range []struct {
		autoscalers []*workload.Object
		maxPods     int
		want        string
	}{
		{[]*workload.Object{hpa(20)}, 0, `25: HPA "api" maxReplicas 20 + surge 5`},
		{[]*workload.Object{hpa(4)}, 0, "10: replicas 8 + surge 2"},
		{[]*workload.Object{owned, scaled}, 0, `125: ScaledObject "api" maxReplicaCount 100 + surge 25`},
		{nil, 30, "30: max-pods 30"},
		{nil, 3, "10: replicas 8 + surge 2"},
	} {
		peak := workload.PeakOf(deployment, test.autoscalers, test.maxPods)
		if got := fmt.Sprintf("%d: %s", peak.Pods, peak); got != test.want {
			t.Errorf("got %s, want %s", got, test.want)
		}
		if slices.ContainsFunc(test.autoscalers, func(a *workload.Object) bool { return a.Target != deployment.Ref }) {
			t.Errorf("%s: an autoscaler misses its target", test.want)
		}
	}
	foreign := decode(t, "HorizontalPodAutoscaler", `spec: {scaleTargetRef: {apiVersion: example.com/v1, kind: Deployment, name: api}}`)
	if foreign.Target == deployment.Ref {
		t.Error("a Deployment of another API group is taken for the built-in one")
	}
}

func TestDaemonSetCountsItsNodes(t *testing.T) {
	node := func(pool, taint string) *workload.Node {
		var node corev1.Node
		if node.Labels = map[string]string{"pool": pool}; taint != "" {
			node.Spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
		}
		return workload.ReadNode(&node)
	}
	nodes := map[string]*workload.Node{"plain": node("a", ""), "other": node("b", ""), "cordoned": node("a", corev1.TaintNodeUnschedulable), "gpu": node("a", "gpu")}
	for pod, want := range map[string]int{
		`{}`:                                3,
		`{nodeSelector: {pool: a}}`:         2,
		`{tolerations: [{key: gpu}]}`:       4,
		`{nodeSelector: {pool: "missing"}}`: 0,
	} {
		if got := decode(t, "DaemonSet", "spec: {template: {spec: "+pod+"}}").Placement.Count(nodes); got != want {
			t.Errorf("%s: got %d nodes, want %d", pod, got, want)
		}
	}
}
