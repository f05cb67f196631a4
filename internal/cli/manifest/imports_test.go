package manifest_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
)

func TestTheManagerDoesNotLinkTheAPIServersValidation(t *testing.T) {
	packages, err := harness.Output(exec.Command("go", "list", "-deps", harness.Path("cmd/manager")))
	harness.Must(t, err)
	for _, heavy := range []string{"internal/cli/manifest", "github.com/google/cel-go", "k8s.io/cli-runtime"} {
		if strings.Contains(packages, heavy) {
			t.Errorf("the manager imports %s", heavy)
		}
	}
}
