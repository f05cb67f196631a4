package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
)

const (
	api     = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api}\nspec:\n  replicas: 3\n"
	web     = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: shop}\nspec:\n  replicas: 5\n"
	apiJSON = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "api"}, "spec": {"replicas": 3}}`
	webJSON = "{\n\t\"apiVersion\": \"apps\\/v1\", \"kind\": \"Deployment\",\n\t\"metadata\": {\"name\": \"web\", \"namespace\": \"shop\"}, \"spec\": {\"replicas\": 5}}"
	both    = api + "---\n" + web
	budget  = "apiVersion: poolbudget.io/v1alpha1\nkind: DatabaseBudget\nmetadata: {name: orders}\nspec:\n  namespaceSelector: {}\n"
)

func read(text string) (manifest.Set, error) {
	return manifest.Read(manifest.Options{Paths: []string{manifest.Stdin}, Namespace: "default", Stdin: strings.NewReader(text)})
}

func mustRead(t *testing.T, text string) manifest.Set {
	t.Helper()
	set, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func replicas(set manifest.Set) []string {
	var found []string
	for _, object := range set.Objects {
		if deployment, ok := object.Whole().Object.(*appsv1.Deployment); ok {
			found = append(found, fmt.Sprint(object, " ", *deployment.Spec.Replicas))
		}
	}
	return found
}

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(both, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":              both,
		"no final newline":   strings.TrimSpace(both),
		"empty documents":    "---\n---\n" + api + "---\n# Source: empty.yaml\n---\nnull\n---\n{}\n--- # web\n" + web + "---\n",
		"document end marks": api + "...\n---\n" + web + "...\n",
		"CRLF":               strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(both, "\n", "\r"),
		"BOM":                "\ufeff---\n" + both,
		"BOM in each file":   "\ufeff" + api + "---\n\ufeff" + web,
		"UTF-16":             utf16,
		"Latin-1 comment":    "# caf\xe9\n" + both,
		"List":               "apiVersion: v1\nkind: List\nitems:\n" + item(api) + item(web),
		"empty List":         "apiVersion: v1\nkind: List\nitems: []\n---\n" + both,
		"typed List":         "apiVersion: apps/v1\nkind: DeploymentList\nitems:\n- {metadata: {name: api}, spec: {replicas: 3}}\n" + item(web),
		"JSON stream":        apiJSON + "\n" + webJSON,
		"JSON List":          `{"apiVersion": "v1", "kind": "List", "items": [` + apiJSON + "," + webJSON + "]}",
		"JSON among YAML":    apiJSON + "\n---\n" + web,
		"flow YAML":          "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {replicas: 3}}\n---\n" + web,
		"anchors": "apiVersion: v1\nkind: List\nitems:\n- &base {apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {replicas: 3}}\n" +
			"- <<: *base\n  metadata: {name: web, namespace: shop}\n  spec: {replicas: 5}\n",
		"unknown kinds":                "apiVersion: example.com/v1\nkind: Deployment\nmetadata: {name: api}\nspec: {replicas: many, 80: http}\n---\n" + both,
		"applied twice":                strings.Replace(api, "3", "9", 1) + "---\n" + web + "---\n" + api,
		"kubectl's List":               "apiVersion: v1\nitems:\n# api\n" + item(api) + "\n" + item(web) + "kind: List\nmetadata: {resourceVersion: ''}\n",
		"indented List":                "apiVersion: v1\nkind: List\nitems:\n  " + strings.ReplaceAll(item(api)+item(web), "\n", "\n  "),
		"List with a bare dash":        "apiVersion: v1\nkind: List\nitems:\n" + item(api) + "-\n  " + item(web)[2:],
		"List with a dash in a string": "apiVersion: v1\nkind: List\nitems:\n" + item(api) + "- {apiVersion: a.b/v1, kind: Note, text: \"\n- \"}\n" + item(web),
		"items of no List":             "apiVersion: a.b/v1\nkind: Note\nitems:\n" + item(strings.Replace(api, "api}", "other}", 1)) + "---\n" + both,
	} {
		t.Run(name, func(t *testing.T) {
			want := []string{"Deployment default/api 3", "Deployment shop/web 5"}
			if got := replicas(mustRead(t, text)); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestOldAutoscalerIsUpgraded(t *testing.T) {
	set := mustRead(t, `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: api},
spec: {maxReplicas: 20, targetCPUUtilizationPercentage: 50, scaleTargetRef: {kind: Deployment, name: api}}}`)
	hpa, ok := set.Objects[0].Whole().Object.(*autoscalingv2.HorizontalPodAutoscaler)
	if !ok || hpa.Spec.MaxReplicas != 20 || hpa.Spec.ScaleTargetRef.Name != "api" || hpa.Namespace != "default" {
		t.Errorf("got %+v", set.Objects[0].Object)
	}
}

func TestBudgetGetsTheDefaultsOfTheCRD(t *testing.T) {
	got, ok := mustRead(t, budget+"  maxConnections: 100\n  mode:\nstatus: {capacity: 5}\n").Objects[0].Object.(*v1alpha1.DatabaseBudget)
	if !ok || got.Spec.Mode != v1alpha1.ModeEnforce || *got.Spec.Reserves.Superuser != 3 || got.Namespace != "" || got.Status.Capacity != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestBrokenInputNamesThePlaceAndTheCause(t *testing.T) {
	laughs := "a: &l0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		laughs += fmt.Sprintf("k%d: &l%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	for name, test := range map[string]struct{ text, want string }{
		"tab":               {"kind: Job\nspec:\n\tparallelism: 1\n", "line 9: found character that cannot start any token"},
		"template":          {"kind: Job\nspec: {{ .Values.spec }}\n", "helm template"},
		"no kind":           {"replicaCount: 3\n", "needs apiVersion and kind"},
		"plain text":        {"Release \"shop\" has been upgraded.\n", "needs apiVersion and kind"},
		"no separator":      {web + web, "is a --- missing"},
		"no name":           {"apiVersion: batch/v1\nkind: Job\n", "metadata.name: Required"},
		"quoted number":     {strings.Replace(web, "5", `"5"`, 1), "Deployment shop/web: spec.replicas: found string, but the API server takes a whole number"},
		"number too large":  {strings.Replace(web, "5", "4294967297", 1), "spec.replicas"},
		"negative":          {strings.Replace(web, "5", "-5", 1), "spec.replicas: Invalid value: -5"},
		"field's case":      {strings.Replace(web, "replicas", "Replicas", 1), `unknown field "spec.Replicas"`},
		"kind's case":       {strings.Replace(web, "Deployment", "deployment", 1), "use kind Deployment in apps/v1"},
		"misspelt kind":     {"apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscalar\n", "is it misspelt?"},
		"a store's case":    {"apiVersion: v1\nkind: CONFIGMAP\n", "The nearest is ConfigMap"},
		"no-break space":    {strings.Replace(web, "kind: ", "kind:\u00a0", 1), "no-break space"},
		"budget: no name":   {strings.Replace(budget, "{name: orders}", "{}", 1), "DatabaseBudget: metadata.name: Required"},
		"retired version":   {"apiVersion: autoscaling/v2beta2\nkind: HorizontalPodAutoscaler\n", "in autoscaling/v2"},
		"strategy's case":   {web + "  strategy: {type: recreate}\n", "spec.strategy.type: Unsupported value"},
		"quoted surge":      {web + "  strategy: {rollingUpdate: {maxSurge: '2'}}\n", "maxSurge: Invalid value"},
		"unquoted max-pods": {web + "  template: {metadata: {annotations: {poolbudget.io/max-pods: 9}}}\n", "put it in quotes"},
		"kustomization":     {"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "kubectl kustomize"},
		"item of a List":    {"apiVersion: v1\nkind: List\nitems:\n" + item(web) + "- 7\n", "item 2"},
		"budget: required":  {budget, "spec.maxConnections: Required"},
		"budget: unknown":   {budget + "  maxConnections: 9\n  reserve: {}\n", `unknown field "spec.reserve"`},
		"budget: enum":      {budget + "  maxConnections: 9\n  mode: enforce\n", "spec.mode: Unsupported value"},
		"budget: rule":      {budget + "  maxConnections: 3\n", "the reserves leave no capacity"},
		"budget: list keys": {budget + "  maxConnections: 9\n  reserves: {named: [{name: a, connections: 1}, {name: a, connections: 1}]}\n", "Duplicate value"},
		"budget: version":   {strings.Replace(budget, "v1alpha1", "v1", 1), "poolbudget.io/v1alpha1"},
		"many aliases":      {laughs, "excessive aliasing"},
		"long aliases":      {"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1<<16) + "]\n", "aliases expand it"},
		"deep nesting":      {"a: " + strings.Repeat("[", 20_000), "exceeded max depth"},
		"huge document":     {strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", manifest.MaxDocumentBytes/1024+1), "limit of 32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(api + "---\n" + test.text)
			got := fmt.Sprint(err)
			if !strings.HasPrefix(got, "standard input: document 2 (from line 7): ") || !strings.Contains(got, test.want) {
				t.Errorf("got %.300q, want %q", got, test.want)
			}
		})
	}
}

func TestItemsOfAListShareItsRoomForAliases(t *testing.T) {
	wide := "- {apiVersion: a.b/v1, kind: Note, a: &a " + strings.Repeat("x", 500) + ", b: [" + strings.Repeat("*a,", 100) + "]}\n"
	mustRead(t, "apiVersion: v1\nkind: List\nitems:\n"+wide)
	if _, err := read("apiVersion: v1\nkind: List\nitems:\n" + strings.Repeat(wide, 10)); !strings.Contains(fmt.Sprint(err), "aliases expand it") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for _, value := range []string{"*hunter2", "{{hunter2}}", "!!int hunter2"} {
		_, err := read("apiVersion: v1\nkind: Secret\nstringData:\n  password: " + value + "\n")
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestUnknownFieldInAPodSpecIsAWarning(t *testing.T) {
	set := mustRead(t, api+"  template: {spec: {imagePullPolicy: Always}}\n")
	if len(set.Warnings) != 1 || !strings.Contains(set.Warnings[0], "spec.template.spec.imagePullPolicy") {
		t.Errorf("got %q", set.Warnings)
	}
}

type endless struct{}

func (endless) Read(into []byte) (int, error) { return len(into), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := manifest.Read(manifest.Options{Paths: []string{manifest.Stdin}, Stdin: endless{}})
	if !strings.Contains(fmt.Sprint(err), "limit of 128 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDirectories(t *testing.T) {
	root := t.TempDir()
	for path, text := range map[string]string{"api.YAML": api, "README.md": "# Shop", "web/web.json": webJSON, ".github/ci.yml": "on: push"} {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	flat, err := manifest.Read(manifest.Options{Paths: []string{root}})
	if err != nil || len(flat.Objects) != 1 || len(flat.Warnings) != 1 || !strings.Contains(flat.Warnings[0], "add -R") {
		t.Errorf("without -R: got %v, %v", flat, err)
	}
	deep, err := manifest.Read(manifest.Options{Paths: []string{root}, Recursive: true})
	if err != nil || len(deep.Objects) != 2 || len(deep.Warnings) != 0 {
		t.Errorf("with -R: got %v, %v", deep, err)
	}
	if _, err := manifest.Read(manifest.Options{Paths: []string{t.TempDir()}}); err == nil {
		t.Error("an empty directory was accepted")
	}
}
