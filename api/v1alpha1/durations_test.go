package v1alpha1

import (
	"os"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// One stored duration that does not decode would hide every budget from the operator.
func TestTheCRDValidatesEveryDurationOfASpec(t *testing.T) {
	text, err := os.ReadFile("../../config/crd/poolbudget.io_databasebudgets.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		t.Fatal(err)
	}
	var walk func(path string, goType reflect.Type, schema apiextensionsv1.JSONSchemaProps)
	walk = func(path string, goType reflect.Type, schema apiextensionsv1.JSONSchemaProps) {
		switch {
		case goType == reflect.TypeFor[Duration]():
			if len(schema.XValidations) == 0 {
				t.Errorf("%s lacks the markers of Timeouts.Acquire", path)
			}
		case goType.Kind() == reflect.Pointer:
			walk(path, goType.Elem(), schema)
		case goType.Kind() == reflect.Slice:
			walk(path, goType.Elem(), *schema.Items.Schema)
		case goType.Kind() == reflect.Struct:
			for f := range goType.Fields() {
				if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name == "" {
					walk(path, f.Type, schema)
				} else {
					walk(path+"."+name, f.Type, schema.Properties[name])
				}
			}
		}
	}
	walk("spec", reflect.TypeFor[DatabaseBudgetSpec](), crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
}
