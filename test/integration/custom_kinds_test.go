package integration

import (
	"encoding/json"
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/test/harness"
	"github.com/poolbudget/poolbudget/test/harness/kube"
)

// installCRDs installs a file's CRDs, while the operator runs.
func installCRDs(s *kube.Scope, file string) {
	s.T.Helper()
	manifests, err := os.ReadFile(file)
	harness.Must(s.T, err)
	s.Apply(string(manifests))
	// kubectl wait fails, instead of waiting, while a new CRD's conditions are still null.
	harness.Eventually(s.T, func() error {
		_, err := s.TryKubectl("wait", "--for=condition=Established", "--filename", file)
		return err
	})
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return string(text)
}

// controlledBy is the owner reference that a manifest's controller would put on what it creates.
func controlledBy(s *kube.Scope, manifest string) []metav1.OwnerReference {
	s.T.Helper()
	objects, err := kube.Decode(manifest)
	harness.Must(s.T, err)
	owner := objects[0]
	harness.Must(s.T, s.Client.Get(s.T.Context(), client.ObjectKey{Name: owner.GetName()}, owner))
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}
