package cli_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/poolbudget/poolbudget/internal/cli"
	"github.com/poolbudget/poolbudget/internal/cli/terminal"
)

// testingT is what a test and a property have in common.
type testingT interface {
	Helper()
	Context() context.Context
	Errorf(string, ...any)
}

type result struct {
	code        int
	out, errOut string
}

func run(t testingT, stdin string, args ...string) result {
	t.Helper()
	var out, errOut strings.Builder
	code := cli.Run(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &out, ErrOut: &errOut})
	return result{code, out.String(), errOut.String()}
}

// expect checks the exit code, and that the output has each phrase, however it is wrapped.
func (r result) expect(t testingT, code int, phrases ...string) {
	t.Helper()
	all := r.out + r.errOut
	if r.code != code {
		t.Errorf("exit code %d, want %d:\n%.2000s", r.code, code, all)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(all), " "), phrase) {
			t.Errorf("no %q in:\n%.2000s", phrase, all)
		}
	}
	for line := range strings.SplitSeq(r.out, "\n") {
		if utf8.RuneCountInString(line) > terminal.Width && !strings.HasPrefix(r.out, "{") && !strings.HasPrefix(r.out, "###") {
			t.Errorf("wider than %d columns: %s", terminal.Width, line)
		}
	}
}

func file(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestHelpFitsTheTerminal(t *testing.T) {
	for _, command := range []string{"plan", "scan", "recommend", "status", "explain", "release"} {
		run(t, "", command, "--help").expect(t, cli.ExitOK, "kubectl poolbudget "+command)
	}
	run(t, "", "--help").expect(t, cli.ExitOK, "kubectl poolbudget [command]")
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"plann":                    "Did you mean this?",
		"plan":                     "name the manifests with -f",
		"plan -f a.yaml b.yaml":    "put -f before each file",
		"plan -f missing.yaml":     "missing.yaml: no such file",
		"plan -f - -o xml":         "use json, yaml or markdown",
		"scan --max-connections 3": "must be above the 3",
		"scan --budget a'b":        "--budget",
		"explain api":              "KIND/NAME",
	} {
		run(t, "", strings.Fields(line)...).expect(t, cli.ExitError, want)
	}
}

func TestCompletion(t *testing.T) {
	run(t, "", "__complete", "plan", "-o", "").expect(t, cli.ExitOK, "json yaml markdown")
}
