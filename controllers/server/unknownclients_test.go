package server

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/poolbudget/poolbudget/internal/cache"
)

func TestAnUnknownClientIsNamedByItsWorkload(t *testing.T) {
	const address = "192.0.2.1"
	for _, test := range []struct{ kind, name, want string }{
		{want: "Pod client"},
		{"ReplicaSet", "api-7d9f6c5b8", "Deployment api"},
		{"ReplicaSet", "api", "ReplicaSet api"},
		{"Job", "report-29301480", "CronJob report"},
		{"Job", "report-manual", "Job report-manual"},
		{"StatefulSet", "queue-7d9f6c5b8", "StatefulSet queue-7d9f6c5b8"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "client"}}
		if test.kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: test.kind, Name: test.name, Controller: new(true)}}
		}
		api := fake.NewClientBuilder().WithObjects(pod).
			WithIndex(pod, "status.podIP", func(client.Object) []string { return []string{address} }).
			WithIndex(pod, "status.phase", func(client.Object) []string { return []string{string(corev1.PodRunning)} }).Build()
		clients := unknownClients{Options: &Options{Reader: api, workloadOf: cache.New().WorkloadOf}}
		if got, err := clients.find(t.Context(), address); err != nil || got.Kind+" "+got.Name != test.want {
			t.Errorf("got %+v, %v; want %s", got, err, test.want)
		}
	}
}
