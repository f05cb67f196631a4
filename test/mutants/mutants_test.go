// Package mutants breaks one rule at a time, and expects the model to notice each.
//
// A file in testdata/PACKAGE holds one function, which takes the place of that of the same
// name and receiver in internal/PACKAGE. It can call the real one, by the name "real".
package mutants

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness"
)

var steps = flag.String("steps", "1000000", "how long the model may take to notice")

var violation = regexp.MustCompile(`(?m)^ *seed \d+: .{0,160}`)

func TestTheModelNotices(t *testing.T) {
	mutants, err := filepath.Glob("testdata/*/*.go")
	harness.Must(t, errors.Join(err, harness.Equal("there are mutants", len(mutants) > 0, true)))
	for _, mutant := range mutants {
		t.Run(strings.TrimSuffix(filepath.Base(mutant), ".go"), func(t *testing.T) {
			t.Parallel()
			model := exec.Command("go", "test", "-vet=off", "-count=1", "-overlay", overlay(t, mutant), harness.Path("test/model"), "-run=Guarantees", "-events=0", "-steps="+*steps)
			output, _ := model.CombinedOutput() // it is meant to fail
			if !violation.Match(output) {
				t.Fatalf("the model has found no violation:\n%s", output)
			}
			t.Logf("%s", violation.Find(output))
		})
	}
}

// overlay writes what points the compiler at the mutant, and at a copy in which the real function is renamed.
func overlay(t *testing.T, mutant string) string {
	t.Helper()
	positions, scratch := token.NewFileSet(), t.TempDir()
	folder := harness.Path("internal/" + filepath.Base(filepath.Dir(mutant)))
	parse := func(path string) (*ast.File, map[string]*ast.FuncDecl) {
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		harness.Must(t, err)
		functions := map[string]*ast.FuncDecl{}
		for _, declaration := range file.Decls {
			if function, is := declaration.(*ast.FuncDecl); is && function.Recv != nil {
				functions[types.ExprString(function.Recv.List[0].Type)+"."+function.Name.Name] = function
			} else if is {
				functions[function.Name.Name] = function
			}
		}
		return file, functions
	}
	_, replacing := parse(mutant)
	replaced := map[string]string{filepath.Join(folder, "mutant.go"): harness.Path("test/mutants/" + mutant)}
	sources, _ := filepath.Glob(filepath.Join(folder, "*.go")) // the pattern is sound
	for _, source := range sources {
		file, functions := parse(source)
		for name := range replacing {
			if function := functions[name]; function != nil {
				function.Name.Name, replaced[source] = "real", filepath.Join(scratch, "renamed.go")
				var text bytes.Buffer
				harness.Must(t, errors.Join(format.Node(&text, positions, file), os.WriteFile(replaced[source], text.Bytes(), 0o644)))
			}
		}
	}
	harness.Must(t, harness.Equal("functions that it replaces", len(replaced)-1, 1))
	text, err := json.Marshal(map[string]any{"Replace": replaced})
	path := filepath.Join(scratch, "overlay.json")
	harness.Must(t, errors.Join(err, os.WriteFile(path, text, 0o644)))
	return path
}
