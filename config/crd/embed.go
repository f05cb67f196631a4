// Package crd embeds the generated CRDs, so that the plugin checks an object by
// the same rules as the API server.
package crd

import _ "embed"

// The CustomResourceDefinitions, as YAML.
var (
	//go:embed poolbudget.io_databasebudgets.yaml
	DatabaseBudget []byte
	//go:embed poolbudget.io_poolclaims.yaml
	PoolClaim []byte
)
