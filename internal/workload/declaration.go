package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/lru"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/bounded"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

// Declaration is what a pod or its template says through the budget label and
// annotations, as far as it is counted. It keeps none of their text, so that its
// size is bounded. It is shared between pods, and never changed.
type Declaration struct {
	// Digest is the same for the same label, pools and pooler.
	Digest string `json:"digest"`
	// Budget is the label's budget.
	Budget string `json:"budget"`
	// Budgets is that one and every other that a pool names.
	Budgets []string `json:"budgets"`
	// Pooler is set when the pods are a pooler's.
	Pooler string `json:"pooler,omitempty"`
	// Pools lack what only injection needs; PoolsToInject has that.
	Pools              []poolspec.Pool `json:"pools,omitempty"`
	MaxPods            int             `json:"maxPods,omitempty"`
	GuaranteedReplicas int             `json:"guaranteedReplicas,omitempty"`
	// Err says why the declaration cannot be used.
	Err error `json:"-"`
}

// Every pod of a workload repeats its template's text, so each text is parsed and stored once.
var declarations, parsedPools = lru.New(1024), lru.New(1024)

// Declare reads the label and annotations; it returns nil without the label.
func Declare(labels, annotations map[string]string) *Declaration {
	budget, labelled := labels[v1alpha1.BudgetLabel]
	if !labelled {
		return nil
	}
	digest := digestOf(budget, annotations[v1alpha1.PoolsAnnotation], annotations[v1alpha1.PoolerAnnotation])
	key := digestOf(digest, annotations[v1alpha1.MaxPodsAnnotation], annotations[v1alpha1.GuaranteedReplicasAnnotation])
	if known, ok := declarations.Get(key); ok {
		return known.(*Declaration)
	}
	budget = bounded.Name(budget) // nothing validates the labels of a custom kind's template
	d := &Declaration{Digest: digest, Budget: budget, Budgets: []string{budget}}
	if err := d.parse(annotations); err != nil {
		d.Err = errors.New(bounded.Text(err.Error(), bounded.MessageBytes/2))
	}
	declarations.Add(key, d)
	return d
}

// PoolerDeclaration is what the pods of a budget's pooler declare.
func PoolerDeclaration(budget, pooler string) *Declaration {
	return Declare(map[string]string{v1alpha1.BudgetLabel: budget}, map[string]string{v1alpha1.PoolerAnnotation: pooler})
}

func digestOf(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		fmt.Fprint(hash, len(text), ":", text)
	}
	return base64.RawStdEncoding.EncodeToString(hash.Sum(nil)[:18])
}

func (d *Declaration) parse(annotations map[string]string) error {
	if d.Budget == "" {
		return errors.New("label " + v1alpha1.BudgetLabel + " is empty; name a DatabaseBudget, or remove the label")
	}
	count := func(annotation string, into *int) (err error) {
		if text := annotations[annotation]; text != "" {
			if *into, err = poolspec.ParseMaxPods(text); err != nil {
				return fmt.Errorf("annotation %s: %w", annotation, err)
			}
		}
		return nil
	}
	if err := cmp.Or(count(v1alpha1.MaxPodsAnnotation, &d.MaxPods), count(v1alpha1.GuaranteedReplicasAnnotation, &d.GuaranteedReplicas)); err != nil {
		return err
	}
	pools, pooler := annotations[v1alpha1.PoolsAnnotation], annotations[v1alpha1.PoolerAnnotation]
	switch {
	case pools == "" && pooler == "":
		return fmt.Errorf(`annotation %s is missing from the pod template; declare each pool beside the label %s, as in "- {driver: hikari, min: 4, max: 15}" or "- {size: 5}"`,
			v1alpha1.PoolsAnnotation, v1alpha1.BudgetLabel)
	case pools != "" && pooler != "":
		return fmt.Errorf("annotations %s and %s cannot go together: a pooler's pools are its users in the budget; put any further connections in the pooler's overhead",
			v1alpha1.PoolsAnnotation, v1alpha1.PoolerAnnotation)
	case len(pooler) > validation.DNS1123LabelMaxLength:
		return fmt.Errorf("annotation %s: is %d bytes long; write the name of one of the budget's spec.poolers", v1alpha1.PoolerAnnotation, len(pooler))
	case pooler != "":
		d.Pooler = pooler
		return nil
	}
	parsed, err := parsePools(pools)
	if err != nil {
		return fmt.Errorf("annotation %s: %w", v1alpha1.PoolsAnnotation, err)
	}
	d.Pools = make([]poolspec.Pool, len(parsed))
	for i, pool := range parsed {
		d.Pools[i] = counted(pool)
		if budget := d.BudgetOf(pool); !slices.Contains(d.Budgets, budget) {
			d.Budgets = append(d.Budgets, budget)
		}
	}
	return nil
}

// counted drops the part of a pool whose size has no small bound.
func counted(pool poolspec.Pool) poolspec.Pool {
	pool.Injected = inject.Sizes(pool)
	if library, known := driver.Lookup(pool.Driver); known {
		setting, _, _ := strings.Cut(library.DisablePrepared, " in ")
		for name, value := range pool.Env {
			pool.Unprepared = pool.Unprepared || strings.Contains(name+"="+value, setting)
		}
	}
	pool.Env, pool.Variable, pool.Separator, pool.Container = nil, "", "", ""
	return pool
}

// PoolsToInject returns the pools of a declaration that can be used, in full.
func PoolsToInject(annotations map[string]string) []poolspec.Pool {
	pools, _ := parsePools(annotations[v1alpha1.PoolsAnnotation]) // a pooler has none
	return pools
}

func parsePools(text string) ([]poolspec.Pool, error) {
	// Parsed, a text takes many times its length, and a long one is rare.
	const longestKept = 512
	if known, ok := parsedPools.Get(text); ok {
		return known.([]poolspec.Pool), nil
	}
	pools, err := poolspec.ParsePools(text)
	if err == nil {
		err = inject.CheckPools(pools)
	}
	if err != nil {
		return nil, err
	}
	if len(text) <= longestKept {
		parsedPools.Add(text, pools)
	}
	return pools, nil
}

// BudgetOf names the budget that one of the pools draws on.
func (d *Declaration) BudgetOf(pool poolspec.Pool) string {
	if pool.Budget != "" {
		return pool.Budget
	}
	return d.Budget
}

// SamePools reports whether pods of the two declarations have the same pools.
func (d *Declaration) SamePools(other *Declaration) bool {
	return d == other || d != nil && other != nil && d.Digest == other.Digest && (d.Err == nil) == (other.Err == nil)
}

// Equal reports whether the two declarations say the same.
func (d *Declaration) Equal(other *Declaration) bool {
	return d == other || d.SamePools(other) && d.MaxPods == other.MaxPods && d.GuaranteedReplicas == other.GuaranteedReplicas
}
