package scan

import "github.com/poolbudget/poolbudget/internal/detect"

// The reader's names for ConfigMaps and Secrets.
type (
	Store  = detect.Store
	Lookup = detect.Lookup
)

// The kinds of Store.
const (
	ConfigMap = detect.ConfigMap
	Secret    = detect.Secret
)
