package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/internal/workload"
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
	// Tests play the kind's controller, which in a real cluster takes longer to start than a watch does.
	for _, kind := range workload.Kinds {
		resource := kind.Resource.GroupResource().String()
		if !kind.Custom || !strings.Contains(string(manifests), resource) {
			continue
		}
		for _, replica := range cluster.Managers {
			harness.Eventually(s.T, func() error {
				watches := strings.Contains(replica.Log(), fmt.Sprintf(`"Watching a custom kind","resource":%q`, resource))
				return harness.Equal(replica.Name+" watches "+resource, watches, true)
			})
		}
	}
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
