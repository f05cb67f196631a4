package inventory

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
	"github.com/poolbudget/poolbudget/internal/detect"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Apply lays objects over what is there, as kubectl apply would. It leaves only the
// claims and the unstructured objects in the list, so that no workload is held twice.
func (v *Inventory) Apply(objects []manifest.Object) error {
	var failures []error
	for i, object := range objects {
		switch object.Object.(type) {
		case *v1alpha1.PoolClaim, *unstructured.Unstructured:
		default:
			objects[i] = manifest.Object{}
		}
		if err := v.apply(object.Whole()); err != nil {
			failures = append(failures, fmt.Errorf("%s: %s: %w", object.Source, object, err))
		}
	}
	v.applyCanaries(objects)
	v.applyClaims()
	return errors.Join(failures...)
}

// apply takes an object from a file or from a cluster.
func (v *Inventory) apply(object manifest.Object) error {
	groupKind := object.GetObjectKind().GroupVersionKind().GroupKind()
	if kind := workload.KindOf(groupKind); kind != nil {
		return v.applyWorkload(kind, object)
	}
	ref := workload.Ref{Kind: groupKind.String(), Namespace: object.GetNamespace(), Name: object.GetName()}
	loose, _ := object.Object.(*unstructured.Unstructured)
	switch ref.Kind {
	case "DatabaseBudget." + budgetResource.Group:
		budget := object.Object.(*v1alpha1.DatabaseBudget)
		if old := v.Budget(ref.Name); old != nil {
			// With the version of a dump, the cache would take it for the one that it has.
			budget.Status, budget.ResourceVersion = old.Status, ""
		}
		v.SetBudget(budget)
		v.BudgetSources[ref.Name] = object.Source
	case "Namespace":
		v.Namespaces[ref.Name] = labels.Merge(v.Namespaces[ref.Name], object.GetLabels())
		v.SetNamespace(ref.Name, v.Namespaces[ref.Name])
	case "Node":
		node, err := convert[corev1.Node](loose)
		if err != nil {
			return err
		}
		v.SetNode(ref.Name, workload.ReadNode(node))
		v.hasNodes = true
	case detect.ConfigMap, detect.Secret:
		v.stores[detect.Store(ref)] = entriesOf(loose)
	default:
		v.applyForeign(ref, object)
		v.others = append(v.others, object)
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
		if read.Claim != nil {
			v.Delete(read.Ref) // a file has no generation to tell the two apart
		}
		// A manifest may leave the replicas to whoever scales the workload.
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object.Object) // It was made from JSON.
		if spec, _ := fields["spec"].(map[string]any); kind.Scalable && kind.ReplicasField == "replicas" && spec["replicas"] == nil {
			read.Replicas = old.Replicas
		}
	}
	if read.Claim != nil && read.UID == "" {
		read.Created = math.MaxInt64 // it would be the newest
	}
	kept := objectOf(read, object.Source)
	kept.Labelled = object.GetLabels()[v1alpha1.BudgetLabel] != ""
	v.put(kept)
	return nil
}

// entriesOf leaves out what it cannot decode, such as an encrypted value.
func entriesOf(store *unstructured.Unstructured) map[string]string {
	entries := map[string]string{}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		values, _ := store.Object[field].(map[string]any)
		for key, value := range values {
			text := fmt.Sprint(value)
			if field == "stringData" || field == "data" && store.GetKind() != detect.Secret {
				entries[key] = text
			} else if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				entries[key] = string(decoded)
			}
		}
	}
	return entries
}
