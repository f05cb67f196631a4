package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/config/crd"
	"github.com/poolbudget/poolbudget/internal/workload"
)

type crdSchema struct {
	structure *structural.Structural
	fields    validation.SchemaValidator
	rules     *cel.Validator
}

// ownKinds holds, for each of the operator's own kinds, its schema and an empty object.
var ownKinds = map[string]struct {
	schema func() (*crdSchema, error)
	empty  runtime.Object
}{
	budgetKind.Kind:         {sync.OnceValues(func() (*crdSchema, error) { return loadSchema(crd.DatabaseBudget) }), &v1alpha1.DatabaseBudget{}},
	workload.ClaimKind.Name: {sync.OnceValues(func() (*crdSchema, error) { return loadSchema(crd.PoolClaim) }), &v1alpha1.PoolClaim{}},
}

func loadSchema(text []byte) (*crdSchema, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &definition); err != nil {
		return nil, err
	}
	var properties apiextensions.JSONSchemaProps
	served := definition.Spec.Versions[0].Schema.OpenAPIV3Schema
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(served, &properties, nil); err != nil {
		return nil, err
	}
	structure, err := structural.NewStructural(&properties)
	if err != nil {
		return nil, err
	}
	fields, _, err := validation.NewSchemaValidator(&properties)
	return &crdSchema{structure, fields, cel.NewValidator(structure, true, celconfig.PerCallLimit)}, err
}

// admit takes a budget or a claim, as JSON, through the API server's own steps with
// the generated CRD, and returns it with its defaults.
func admit(kind string, encoded []byte) ([]byte, error) {
	schema, err := ownKinds[kind].schema()
	if err != nil {
		return nil, fmt.Errorf("loading the built-in CRD: %w", err)
	}
	var object map[string]any
	if err := utiljson.Unmarshal(encoded, &object); err != nil {
		return nil, err
	}
	unknown := pruning.PruneWithOptions(object, schema.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	if len(unknown) > 0 {
		return nil, errors.New(`unknown field "` + strings.Join(unknown, `", "`) + `"`)
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, schema.structure)
	defaulting.Default(object, schema.structure)

	errs := validation.ValidateCustomResource(nil, object, schema.fields)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, schema.structure, object)...)
	if len(errs) == 0 {
		errs, _ = schema.rules.Validate(context.Background(), nil, schema.structure, object, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return json.Marshal(object)
}
