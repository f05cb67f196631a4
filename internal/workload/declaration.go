package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/lru"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/inject"
)

// Declaration is what a pod or its template says through the budget label and
// annotations. It is shared between pods, and never changed.
type Declaration struct {
	written declarationText

	// Budget is the label's budget.
	Budget string
	// Budgets is that one and every other that a pool names.
	Budgets []string
	// Pooler is set when the pods are a pooler's.
	Pooler  string
	Pools   []v1alpha1.Pool
	MaxPods int
	// Err says why the declaration cannot be used.
	Err error
}

type declarationText struct {
	Labelled bool   `json:"labelled"`
	Budget   string `json:"budget"`
	Pools    string `json:"pools,omitempty"`
	MaxPods  string `json:"maxPods,omitempty"`
	Pooler   string `json:"pooler,omitempty"`
}

// Every pod of a workload repeats its template's text, so each text is parsed and stored once.
var declarations = lru.New(1024)

// Declare reads the label and annotations; it returns nil without the label.
func Declare(labels, annotations map[string]string) *Declaration {
	budget, labelled := labels[v1alpha1.BudgetLabel]
	if !labelled {
		return nil
	}
	return declare(declarationText{
		Labelled: true,
		Budget:   budget,
		Pools:    annotations[v1alpha1.PoolsAnnotation],
		MaxPods:  annotations[v1alpha1.MaxPodsAnnotation],
		Pooler:   annotations[v1alpha1.PoolerAnnotation],
	})
}

func declare(text declarationText) *Declaration {
	if known, ok := declarations.Get(text); ok {
		return known.(*Declaration)
	}
	d := &Declaration{written: text, Budget: text.Budget, Budgets: []string{text.Budget}, Pooler: text.Pooler}
	if d.Err = d.parse(); d.Err != nil {
		d.Pools = nil
	}
	for _, pool := range d.Pools {
		if budget := d.BudgetOf(pool); !slices.Contains(d.Budgets, budget) {
			d.Budgets = append(d.Budgets, budget)
		}
	}
	if len(text.Pools)+len(text.MaxPods)+len(text.Pooler) <= v1alpha1.MaxPoolsBytes {
		declarations.Add(text, d)
	}
	return d
}

func (d *Declaration) parse() (err error) {
	text := d.written
	if text.Budget == "" {
		return errors.New("label " + v1alpha1.BudgetLabel + " is empty; name a DatabaseBudget, or remove the label")
	}
	if text.MaxPods != "" {
		if d.MaxPods, err = v1alpha1.ParseMaxPods(text.MaxPods); err != nil {
			return fmt.Errorf("annotation %s: %w", v1alpha1.MaxPodsAnnotation, err)
		}
	}
	switch {
	case text.Pools == "" && text.Pooler == "":
		return fmt.Errorf(`annotation %s is missing from the pod template; declare each pool beside the label %s, as in "- {driver: hikari, min: 4, max: 15}" or "- {size: 5}"`,
			v1alpha1.PoolsAnnotation, v1alpha1.BudgetLabel)
	case text.Pools != "" && text.Pooler != "":
		return fmt.Errorf("annotations %s and %s cannot go together: a pooler's pools are its users in the budget; put any further connections in the pooler's overhead",
			v1alpha1.PoolsAnnotation, v1alpha1.PoolerAnnotation)
	case text.Pooler != "":
		return nil
	}
	if d.Pools, err = v1alpha1.ParsePools(text.Pools); err == nil {
		err = inject.CheckPools(d.Pools)
	}
	if err != nil {
		return fmt.Errorf("annotation %s: %w", v1alpha1.PoolsAnnotation, err)
	}
	return nil
}

// BudgetOf names the budget that one of the pools draws on.
func (d *Declaration) BudgetOf(pool v1alpha1.Pool) string {
	if pool.Budget != "" {
		return pool.Budget
	}
	return d.Budget
}

// SamePools reports whether pods of the two declarations have the same pools.
func (d *Declaration) SamePools(other *Declaration) bool {
	a, b := d.text(), other.text()
	a.MaxPods = b.MaxPods
	return a == b
}

func (d *Declaration) text() declarationText {
	if d == nil {
		return declarationText{}
	}
	return d.written
}

// MarshalJSON writes the declaration as its user wrote it.
func (d *Declaration) MarshalJSON() ([]byte, error) { return json.Marshal(d.written) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (d *Declaration) UnmarshalJSON(data []byte) error {
	var text declarationText
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*d = *declare(text)
	return nil
}

// PoolerDeclaration is what the pods of a budget's pooler declare.
func PoolerDeclaration(budget, pooler string) *Declaration {
	return declare(declarationText{Labelled: true, Budget: budget, Pooler: pooler})
}
