package scan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/workload"
)

const claimKind = "PoolClaim"

// annotation declares pools, with the least that each Placeholder can be.
func annotation(pools []v1alpha1.Pool) string {
	pools = slices.Clone(pools)
	for i := range pools {
		pool := &pools[i]
		pool.Processes, pool.Overflow = max(0, pool.Processes), max(0, pool.Overflow)
		if pool.Size == unfilled {
			pool.Size = int32(driver.SmallestSize(pool.Driver))
		}
	}
	text, _ := json.Marshal(pools) // they hold only text and numbers
	return string(text)
}

func manifestOf(kind string, metadata metav1.ObjectMeta, spec any) string {
	return toYAML(struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   metav1.ObjectMeta `json:"metadata"`
		Spec       any               `json:"spec"`
	}{v1alpha1.GroupVersion.String(), kind, metadata, spec})
}

// patchOf says in a pod template what a claim would.
func patchOf(kind string, spec v1alpha1.PoolClaimSpec) string {
	annotations := map[string]string{v1alpha1.PoolsAnnotation: toYAML(spec.Pools)}
	if spec.Pooler != "" {
		annotations = map[string]string{v1alpha1.PoolerAnnotation: spec.Pooler}
	}
	if spec.MaxPods != 0 {
		annotations[v1alpha1.MaxPodsAnnotation] = strings.TrimSpace(toYAML(spec.MaxPods))
	}
	patch := map[string]any{"metadata": map[string]any{"labels": map[string]string{v1alpha1.BudgetLabel: spec.Budget}, "annotations": annotations}}
	if known := workload.KindNamed(kind); known != nil {
		for _, key := range slices.Backward(strings.Split(cmp.Or(known.TemplateField, "spec.template"), ".")) {
			patch = map[string]any{key: patch}
		}
	}
	return toYAML(patch)
}

// toYAML keeps the order of the fields, and puts each short item of a list on one line.
func toYAML(value any) string {
	// Each step takes what the one before it made.
	encoded, _ := json.Marshal(value)
	var document yaml.Node
	_ = yaml.Unmarshal(encoded, &document)
	restyle(&document, false)
	return encode(&document)
}

func encode(node *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(node)
	return text.String()
}

func restyle(node *yaml.Node, inList bool) {
	const longestItem = 66
	for _, child := range node.Content {
		restyle(child, node.Kind == yaml.SequenceNode)
	}
	node.Style = 0
	switch {
	case node.Tag == "!!int" && node.Value == strconv.Itoa(unfilled):
		node.SetString(Placeholder)
	case node.Tag == "!!str":
		_ = node.Encode(node.Value) // it quotes what YAML 1.1 would take for a boolean
	case node.Kind == yaml.MappingNode && inList:
		node.Style = yaml.FlowStyle
		if len(encode(node)) > longestItem {
			node.Style = 0
		}
	}
}
