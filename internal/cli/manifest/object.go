package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/spelling"
	"github.com/poolbudget/poolbudget/internal/workload"
)

var budgetKind = v1alpha1.GroupVersion.WithKind("DatabaseBudget")

// typedKinds are those that are decoded strictly, into their Go types.
var typedKinds = func() []schema.GroupVersionKind {
	kinds := []schema.GroupVersionKind{budgetKind, corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("Namespace")}
	for _, kind := range workload.Kinds {
		for _, version := range append([]string{kind.Resource.Version}, kind.OlderVersions...) {
			if !kind.Custom {
				kinds = append(kinds, schema.GroupVersionKind{Group: kind.Resource.Group, Version: version, Kind: kind.Name})
			}
		}
	}
	return kinds
}()

func (s *Set) addDocument(d document, options Options) error {
	values, err := d.values()
	for i := 0; err == nil && i < len(values); i++ {
		err = s.addValue(values[i], d.source, options)
	}
	return err
}

func (s *Set) addValue(value any, source Source, options Options) error {
	fields, isMap := value.(map[string]any)
	if value == nil || isMap && len(fields) == 0 {
		return nil
	}
	object := &unstructured.Unstructured{Object: fields}
	kind := object.GroupVersionKind()
	switch {
	case kind.Kind == "" || kind.Version == "":
		return errors.New("not a Kubernetes object: it needs apiVersion and kind, spelt so")
	case kind.Group == "kustomize.config.k8s.io":
		return errors.New(`a kustomization changes the files around it: pipe in the output of "kubectl kustomize"`)
	case object.IsList() && strings.HasSuffix(kind.Kind, "List"):
		return s.addItems(object, source, options)
	}
	if kind == budgetKind || kind.Kind == "Namespace" {
		object.SetNamespace("")
	} else if namespace, _, _ := unstructured.NestedFieldNoCopy(fields, "metadata", "namespace"); namespace == nil || namespace == "" {
		object.SetNamespace(options.Namespace)
	}

	read := Object{Object: object, Source: source}
	typed, unknown, err := decode(object)
	if err != nil && options.Unserved && !slices.Contains(typedKinds, kind) && kind.Group != budgetKind.Group {
		unknown = append(unknown, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", read, err)
	}
	for _, field := range unknown {
		// A misspelt field outside the pod's spec can change the plan. Charts often have harmless ones inside it.
		if !options.Lenient && !strings.Contains(field.Error(), "template.spec.") {
			return fmt.Errorf("%s: %w (--validate=false lets it pass)", read, field)
		}
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s: %s: %v", source, read, field))
	}
	if options.NameOnly != nil && typed == client.Object(object) && options.NameOnly(object) {
		typed = nameOf(object)
	}
	s.Objects = append(s.Objects, Object{Object: typed, Source: source}.encode())
	return nil
}

// addItems lets go of each item once it is read.
func (s *Set) addItems(list *unstructured.Unstructured, source Source, options Options) error {
	items, _ := list.Object["items"].([]any)
	for i, item := range items {
		// The items of a typed list, such as a DeploymentList, leave their kind out.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		if err := s.addValue(item, source, options); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
		items[i] = nil
	}
	return nil
}

// decode returns the object in its Go type, if it has one here, and its unknown fields.
func decode(object *unstructured.Unstructured) (client.Object, []error, error) {
	kind := object.GroupVersionKind()
	known := workload.KindOf(kind.GroupKind())
	if !slices.Contains(typedKinds, kind) {
		return object, nil, checkNearMiss(kind)
	}
	if errs := validateNames(object); len(errs) > 0 {
		return nil, nil, errs.ToAggregate()
	}
	// The API server drops the status of what is applied. In a dump, it tells that a Job has finished.
	if !known.RunsOnce() || object.GetUID() == "" {
		delete(object.Object, "status")
	}
	encoded, err := json.Marshal(object.Object)
	typed, _ := scheme.Scheme.New(kind) // It has all of them but the operator's own.
	if own, ok := ownKinds[kind.Kind]; err == nil && ok {
		typed = own.empty.DeepCopyObject()
		encoded, err = admit(kind.Kind, encoded)
	}
	if err != nil {
		return nil, nil, err
	}
	unknown, err := kjson.UnmarshalStrict(encoded, typed, kjson.DisallowUnknownFields)
	if err == nil && known != nil && kind.Version != known.Resource.Version {
		typed = known.New().(client.Object)
		err = kjson.UnmarshalCaseSensitivePreserveInts(encoded, typed)
	}
	if err != nil {
		return nil, nil, plainTypeError(err)
	} else if known != nil {
		err = known.Validate(typed.(client.Object)).ToAggregate()
	}
	return typed.(client.Object), unknown, err
}

// checkNearMiss refuses a misspelt kind or a retired version, which would
// otherwise pass as a kind that does not matter.
func checkNearMiss(kind schema.GroupVersionKind) error {
	group := strings.ToLower(kind.Group)
	if strings.Contains(group, ".") && group != budgetKind.Group && !strings.EqualFold(kind.Kind, budgetKind.Kind) {
		return nil
	}
	var served []string
	meant := cmp.Or(spelling.Closest(kind.Kind, slices.Sorted(maps.Keys(ownKinds))), budgetKind.Kind)
	for _, known := range typedKinds {
		if strings.EqualFold(known.Kind, kind.Kind) || group == budgetKind.Group && known.Kind == meant {
			served = append(served, fmt.Sprintf("kind %s in %s", known.Kind, known.GroupVersion()))
		}
	}
	if len(served) == 0 && !scheme.Scheme.Recognizes(kind) {
		if meant := spelling.Closest(kind.Kind, slices.Sorted(maps.Keys(scheme.Scheme.KnownTypes(kind.GroupVersion())))); meant != "" {
			return fmt.Errorf("no cluster serves kind %s in %s: is it misspelt? The nearest is %s", kind.Kind, kind.GroupVersion(), meant)
		}
	}
	switch {
	case len(served) > 0:
		return fmt.Errorf("no cluster serves kind %s in %s: use %s", kind.Kind, kind.GroupVersion(), slices.Max(served))
	case slices.ContainsFunc(workload.Kinds, func(k *workload.Kind) bool { return !k.Custom && k.Resource.Group == group }) && !scheme.Scheme.Recognizes(kind):
		return fmt.Errorf("no cluster serves kind %s in %s: is it misspelt?", kind.Kind, kind.GroupVersion())
	}
	return nil
}

var typeError = regexp.MustCompile(`^json: cannot unmarshal (.+) into Go struct field \w*\.(\S+) of type (\S+)$`)

func plainTypeError(err error) error {
	parts := typeError.FindStringSubmatch(err.Error())
	if parts == nil {
		return err
	}
	found, path, wanted := parts[1], parts[2], "a map"
	switch goType := parts[3]; {
	case strings.HasPrefix(goType, "int"):
		wanted = "a whole number without quotes"
	case goType == "string":
		wanted = "a string: put it in quotes"
	case goType == "bool":
		wanted = "true or false"
	case strings.HasPrefix(goType, "[]"):
		wanted = "a list"
	}
	return fmt.Errorf("%s: found %s, but the API server takes %s", strings.ReplaceAll(path, "ObjectMeta.", ""), found, wanted)
}

func validateNames(object client.Object) (errs field.ErrorList) {
	check := func(name, value string, rule func(string) []string) {
		for _, reason := range rule(value) {
			if value != "" {
				errs = append(errs, field.Invalid(field.NewPath("metadata", name), value, reason))
			}
		}
	}
	if object.GetName() == "" && object.GetGenerateName() == "" {
		errs = append(errs, field.Required(field.NewPath("metadata", "name"), ""))
	}
	check("name", object.GetName(), validation.IsDNS1123Subdomain)
	check("namespace", object.GetNamespace(), validation.IsDNS1123Label)
	return errs
}
