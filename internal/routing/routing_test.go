package routing

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func claim(namespace, name, selector string) *workload.Object {
	return must(workload.ClaimKind.Read(&v1alpha1.PoolClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.PoolClaimSpec{Budget: "orders", Selector: *must(metav1.ParseToLabelSelector(selector)), Pools: []v1alpha1.Pool{{Size: 1}}},
	})).Object
}

func TestAPodIsSentIfAndOnlyIfAClaimSelectsIt(t *testing.T) {
	env := must(cel.NewEnv(cel.OptionalTypes(), cel.Variable("object", cel.DynType), cel.Variable("request", cel.DynType)))
	namespaces, keys := rapid.SampledFrom([]string{"shop", "web"}), rapid.SampledFrom([]string{"app", "tier", "example.com/app"})
	terms := rapid.SampledFrom([]string{"%s=a", "%s=ab", "%s=", "%s in (a,b)", "%s notin (a)", "%s", "!%s"})
	rapid.Check(t, func(t *rapid.T) {
		var claims []*workload.Object
		for i := range rapid.IntRange(1, 5).Draw(t, "claims") {
			var selector []string
			for _, key := range rapid.SliceOfNDistinct(keys, 1, 2, rapid.ID).Draw(t, "keys") {
				selector = append(selector, fmt.Sprintf(terms.Draw(t, "term"), key))
			}
			claims = append(claims, claim(namespaces.Draw(t, "namespace"), fmt.Sprint(i), strings.Join(selector, ",")))
		}
		groups, _ := Groups(claims)
		for _, webhook := range PodWebhooks(groups, admissionv1.MutatingWebhook{}) { // there is at most one
			ast, issues := env.Compile(webhook.MatchConditions[0].Expression)
			program := must(env.Program(must(ast, issues.Err())))
			for range 10 {
				namespace, pod := namespaces.Draw(t, "namespace"), labels.Set(rapid.MapOf(keys, rapid.SampledFrom([]string{"a", "b", "ab", ""})).Draw(t, "labels"))
				result, _, err := program.Eval(map[string]any{"request": map[string]any{"namespace": namespace}, "object": map[string]any{"metadata": map[string]any{"labels": pod}}})
				sent := must(result, err).Value().(bool) && must(metav1.LabelSelectorAsSelector(webhook.ObjectSelector)).Matches(pod) &&
					must(metav1.LabelSelectorAsSelector(webhook.NamespaceSelector)).Matches(labels.Set{corev1.LabelMetadataName: namespace})
				if selected := slices.ContainsFunc(claims, func(c *workload.Object) bool { return c.Namespace == namespace && c.Selects(workload.ReadLabels(pod)) }); sent != selected {
					t.Fatalf("a pod with %v in %s: sent is %v, and selected %v", pod, namespace, sent, selected)
				}
			}
		}
	})
}

func TestOneNamespaceCannotCrowdOutAnother(t *testing.T) {
	var claims []*workload.Object
	for i := range 8000 {
		claims = append(claims, claim("greedy", fmt.Sprint(i), fmt.Sprintf("app=%060d", i)))
	}
	late := claim("shop", "api", "app=api")
	late.Created = 1 << 40
	groups, leftOut := Groups(append(claims, late))
	if len(leftOut) == 0 || slices.Contains(leftOut, late) {
		t.Errorf("%d claims are left out, and the other namespace's is among them: %v", len(leftOut), slices.Contains(leftOut, late))
	}
	size := 0
	for _, webhook := range PodWebhooks(groups, admissionv1.MutatingWebhook{ClientConfig: admissionv1.WebhookClientConfig{CABundle: make([]byte, 4000)}}) {
		size += webhook.Size()
	}
	if size > 1400<<10 {
		t.Errorf("the configuration has %d bytes", size)
	}
}
