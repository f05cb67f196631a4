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
	utiljson "k8s.io/apimachinery/pkg/util/json"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/config/crd"
)

type budgetSchema struct {
	structure *structural.Structural
	fields    validation.SchemaValidator
	rules     *cel.Validator
}

var loadBudgetSchema = sync.OnceValues(func() (*budgetSchema, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(crd.DatabaseBudget, &definition); err != nil {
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
	return &budgetSchema{structure, fields, cel.NewValidator(structure, true, celconfig.PerCallLimit)}, err
})

// admitBudget takes a budget, as JSON, through the API server's own steps with
// the generated CRD, and returns it with its defaults.
func admitBudget(encoded []byte) ([]byte, error) {
	schema, err := loadBudgetSchema()
	if err != nil {
		return nil, fmt.Errorf("loading the built-in CRD: %w", err)
	}
	var budget map[string]any
	if err := utiljson.Unmarshal(encoded, &budget); err != nil {
		return nil, err
	}
	unknown := pruning.PruneWithOptions(budget, schema.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	if len(unknown) > 0 {
		return nil, errors.New(`unknown field "` + strings.Join(unknown, `", "`) + `"`)
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(budget, schema.structure)
	defaulting.Default(budget, schema.structure)

	errs := validation.ValidateCustomResource(nil, budget, schema.fields)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, schema.structure, budget)...)
	if len(errs) == 0 {
		errs, _ = schema.rules.Validate(context.Background(), nil, schema.structure, budget, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return json.Marshal(budget)
}
