package inventory

import (
	"encoding/base64"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/cli/scan"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Apply lays objects over what is there, as kubectl apply would.
func (v *Inventory) Apply(objects []manifest.Object) error {
	var failures []error
	for _, object := range objects {
		if err := v.apply(object); err != nil {
			failures = append(failures, fmt.Errorf("%s: %s: %w", object.Source, object, err))
		}
	}
	return errors.Join(failures...)
}

func (v *Inventory) apply(object manifest.Object) error {
	groupKind := object.GetObjectKind().GroupVersionKind().GroupKind()
	if kind := workload.KindOf(groupKind); kind != nil {
		return v.applyWorkload(kind, object)
	}
	switch typed := object.Object.(type) {
	case *v1alpha1.DatabaseBudget:
		if old, ok := v.Budgets[typed.Name]; ok {
			typed.Status = old.Status
		}
		v.Budgets[typed.Name] = Budget{typed, object.Source}
	case *corev1.Namespace:
		v.Namespaces[typed.Name] = labels.Merge(v.Namespaces[typed.Name], typed.Labels)
	case *unstructured.Unstructured:
		switch groupKind.String() {
		case "Node":
			var node corev1.Node
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(typed.Object, &node); err != nil {
				return err
			}
			v.Nodes[node.Name] = workload.ReadNode(&node)
		case scan.ConfigMap, scan.Secret:
			v.stores[scan.Store{Kind: groupKind.Kind, Namespace: typed.GetNamespace(), Name: typed.GetName()}] = entriesOf(typed)
		default:
			v.applyForeign(object)
		}
	default:
		v.applyForeign(object)
	}
	return nil
}

func (v *Inventory) applyWorkload(kind *workload.Kind, object manifest.Object) error {
	read, err := kind.Read(object.Object)
	if err != nil {
		return err
	}
	if old, ok := v.Objects[read.Ref]; ok {
		read.UID, read.Created = old.UID, old.Created
		// A manifest may leave the replicas to whoever scales the workload.
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object.Object) // It was made from JSON.
		if spec, _ := fields["spec"].(map[string]any); kind.Scalable && kind.ReplicasField == "replicas" && spec["replicas"] == nil {
			read.Replicas = old.Replicas
		}
	}
	v.Objects[read.Ref] = Object{read, object.Source, object.GetLabels()[v1alpha1.BudgetLabel] != ""}
	return nil
}

// entriesOf leaves out what it cannot decode, such as an encrypted value.
func entriesOf(store *unstructured.Unstructured) map[string]string {
	entries := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		values, _ := store.Object[field].(map[string]any)
		for key, value := range values {
			text := fmt.Sprint(value)
			if field != "data" || store.GetKind() != scan.Secret {
				entries[key] = text
			} else if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				entries[key] = string(decoded)
			}
		}
	}
	return entries
}
