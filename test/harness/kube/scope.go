package kube

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/test/harness"
)

// Scope is one test's part of a cluster. Methods without "Try" end the test on an error.
type Scope struct {
	// Name names both its namespace and its budget. $SCOPE in a manifest stands for it.
	Name    string
	Cluster *Cluster
	// Client works in its namespace.
	Client client.Client
	T      testing.TB
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Scope creates a namespace for a test. If the test fails, what is in it is shown.
func (c *Cluster) Scope(t testing.TB) *Scope {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return c.NamedScope(t, strings.Trim(name[:min(len(name), 24)], "-")+"-"+rand.String(4))
}

// NamedScope is Scope for a test that follows the manual word for word.
func (c *Cluster) NamedScope(t testing.TB, name string) *Scope {
	t.Helper()
	harness.Must(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	return c.scope(t, name, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// DatabaseScope is Scope in one of the chart's databaseNamespaces, where the
// operator may read Secrets and write ConfigMaps.
func (c *Cluster) DatabaseScope(t testing.TB) *Scope {
	t.Helper()
	next := int(c.databaseScopes.Add(1)) - 1
	if next >= databaseNamespaces {
		t.Fatalf("all %d database namespaces are taken: raise kube.databaseNamespaces", databaseNamespaces)
	}
	return c.scope(t, DatabaseNamespaces()[next])
}

func (c *Cluster) scope(t testing.TB, name string, owned ...client.Object) *Scope {
	t.Helper()
	s := &Scope{Name: name, Cluster: c, Client: client.NewNamespacedClient(c.Client, name), T: t}
	t.Cleanup(func() {
		if t.Failed() {
			s.dump()
		}
		if c.DeleteScopes {
			s.delete(owned)
		}
	})
	harness.Eventually(t, func() error {
		return s.Client.Get(t.Context(), client.ObjectKey{Name: "default"}, &corev1.ServiceAccount{})
	})
	return s
}

// delete spares a database namespace itself, since the chart has a Role in it.
func (s *Scope) delete(owned []client.Object) {
	if len(owned) == 0 {
		_, err := s.TryKubectl("delete", "deployments,statefulsets,daemonsets,cronjobs,jobs,pods,poolclaims", "--all", "--wait=false")
		harness.Must(s.T, err)
	}
	for _, object := range append(owned, &v1alpha1.DatabaseBudget{ObjectMeta: metav1.ObjectMeta{Name: s.Name}}) {
		harness.Must(s.T, client.IgnoreNotFound(s.Cluster.Client.Delete(context.Background(), object)))
	}
}

func (s *Scope) dump() {
	for _, args := range [][]string{
		{"get", "databasebudget", s.Name, "--output=yaml", "--ignore-not-found"},
		{"get", "deployments,pods,poolclaims"},
		{"get", "events", "--field-selector=reason!=Pulled,reason!=Created,reason!=Started,reason!=Scheduled"},
	} {
		output, err := s.TryKubectl(args...)
		if err != nil {
			output = err.Error()
		}
		s.T.Logf("kubectl %s\n%s", strings.Join(args, " "), harness.Tail(output, 80))
	}
	if s.Cluster.OperatorLog == nil {
		return
	}
	// Apart, since other tests have the operator refused on purpose.
	show := func(pattern string, lines int) {
		concerned := regexp.MustCompile(`(?m)^.*(`+pattern+`).*\n`).FindAllString(s.Cluster.OperatorLog(), -1)
		s.T.Logf("the operator's log on %s ends:\n%s", pattern, harness.Tail(strings.Join(concerned, ""), lines))
	}
	show("forbidden|panic", 3)
	show(s.Name, 30)
}

// Apply applies manifests, each a YAML text or an object, and returns the warnings.
func (s *Scope) Apply(manifests ...any) []string {
	s.T.Helper()
	warnings, err := s.TryApply(manifests...)
	harness.Must(s.T, err)
	return warnings
}

// TryApply is Apply, but returns the first refusal.
func (s *Scope) TryApply(manifests ...any) (warnings []string, err error) { return s.apply(manifests) }

// DryRun is TryApply with --dry-run=server.
func (s *Scope) DryRun(manifests ...any) (warnings []string, err error) {
	return s.apply(manifests, client.DryRunAll)
}

func (s *Scope) apply(manifests []any, options ...client.ApplyOption) ([]string, error) {
	ctx, warnings := WithWarnings(context.Background())
	for _, manifest := range manifests {
		objects, err := s.objects(manifest)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if namespaced, _ := s.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
				object.SetNamespace(s.Name)
			}
			if err := s.Cluster.Apply(ctx, object, options...); err != nil {
				return *warnings, err
			}
		}
	}
	return *warnings, nil
}

func (s *Scope) objects(manifest any) ([]*unstructured.Unstructured, error) {
	switch manifest := manifest.(type) {
	case string:
		return Decode(strings.ReplaceAll(manifest, "$SCOPE", s.Name))
	case client.Object:
		kind, err := s.Client.GroupVersionKindFor(manifest)
		if err != nil {
			return nil, err
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(manifest.DeepCopyObject())
		object := &unstructured.Unstructured{Object: fields}
		object.SetGroupVersionKind(kind)
		object.SetManagedFields(nil)
		object.SetResourceVersion("")
		return []*unstructured.Unstructured{object}, err
	default:
		return nil, fmt.Errorf("cannot apply a %T", manifest)
	}
}

// Kubectl runs kubectl in the namespace and returns its standard output.
func (s *Scope) Kubectl(args ...string) string {
	s.T.Helper()
	output, err := s.TryKubectl(args...)
	harness.Must(s.T, err)
	return output
}

// TryKubectl is Kubectl, but returns a failure, which holds all of the output.
func (s *Scope) TryKubectl(args ...string) (string, error) {
	return s.Cluster.Kubectl(append([]string{"--namespace", s.Name}, args...)...)
}

// Events are the namespace's events, each as "Reason object: message".
func (s *Scope) Events() (events []string) {
	s.T.Helper()
	var list corev1.EventList
	harness.Must(s.T, s.Client.List(context.Background(), &list))
	for _, event := range list.Items {
		events = append(events, fmt.Sprintf("%s %s: %s", event.Reason, event.InvolvedObject.Name, event.Message))
	}
	return events
}
