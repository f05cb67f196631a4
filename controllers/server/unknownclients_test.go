package server

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnUnknownClientIsNamedByItsWorkload(t *testing.T) {
	for _, test := range []struct{ kind, name, hash, want string }{
		{want: "Pod client"},
		{"ReplicaSet", "api-5d8f", "5d8f", "Deployment api"},
		{"ReplicaSet", "api-5d8f", "", "ReplicaSet api-5d8f"},
		{"Job", "report-2891", "", "Job report-2891"},
		{"StatefulSet", "queue-5d8f", "5d8f", "StatefulSet queue-5d8f"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "client", Labels: map[string]string{"pod-template-hash": test.hash}}}
		if test.kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: test.kind, Name: test.name, Controller: new(true)}}
		}
		if got := ownerOf(pod); got.Kind+" "+got.Name != test.want {
			t.Errorf("got %+v, want %s", got, test.want)
		}
	}
}
