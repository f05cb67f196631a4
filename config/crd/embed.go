// Package crd embeds the generated CRD, so that the plugin checks a budget by
// the same rules as the API server.
package crd

import _ "embed"

// DatabaseBudget is the CustomResourceDefinition, as YAML.
//
//go:embed poolbudget.io_databasebudgets.yaml
var DatabaseBudget []byte
