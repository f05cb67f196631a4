package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// Claim names the PoolClaim that it comes from, if any.
	Claim string `json:"claim,omitempty"`
	// injection is the same for pools that differ only in their sizes.
	injection string
	// Err says why the declaration cannot be used.
	Err error `json:"-"`
}

// Every pod of a workload repeats its template's text, so each text is parsed and stored once.
var declarations, parsedPools = lru.New(1024), lru.New(1024)

// Declare reads a template's label and annotations; it returns nil without the label, and for pods that have no pools.
func Declare(labels, annotations map[string]string) *Declaration {
	if budget, labelled := labels[v1alpha1.BudgetLabel]; labelled {
		return declare(budget, annotations, "")
	}
	return nil
}

// DeclareOnPod is Declare for a pod, which a claim may have stamped.
func DeclareOnPod(pod *metav1.ObjectMeta) *Declaration {
	if budget, labelled := pod.Labels[v1alpha1.BudgetLabel]; labelled {
		return declare(budget, pod.Annotations, bounded.Name(pod.Annotations[v1alpha1.ClaimAnnotation]))
	}
	return nil
}

func declare(budget string, annotations map[string]string, claim string) *Declaration {
	pools, pooler := annotations[v1alpha1.PoolsAnnotation], annotations[v1alpha1.PoolerAnnotation]
	digest := digestOf(budget, pools, pooler)
	key := digestOf(digest, annotations[v1alpha1.MaxPodsAnnotation], annotations[v1alpha1.GuaranteedReplicasAnnotation], claim)
	if known, ok := declarations.Get(key); ok {
		return known.(*Declaration)
	}
	budget = bounded.Name(budget) // nothing validates the labels of a custom kind's template
	d := &Declaration{Digest: digest, Budget: budget, Budgets: []string{budget}, Claim: claim}
	if err := d.parse(annotations); err != nil {
		d.Err = errors.New(bounded.Text(err.Error(), bounded.MessageBytes/2))
	} else if d.Pooler == "" && len(d.Pools) == 0 {
		d = nil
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
			if *into, err = poolspec.ParseCount(text); err != nil {
				return d.Fault(annotation, err)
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
		return fmt.Errorf(`annotation %s is missing from the pod template; declare each pool beside the label %s, as in "- {driver: hikari, min: 4, max: 15}" or "- {size: 5}", or write "[]"`,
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
		return d.Fault(v1alpha1.PoolsAnnotation, err)
	}
	d.Pools = make([]poolspec.Pool, len(parsed))
	d.injection = digestOf(d.Budget)
	for i, pool := range parsed {
		unsized := pool
		unsized.Min, unsized.Max, unsized.Fixed, unsized.Weight, unsized.Load, unsized.Nested = 0, 0, false, 0, nil, nil
		d.injection = digestOf(d.injection, fmt.Sprint(unsized))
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

// CanBecome reports whether a pod that a claim has stamped with d, and that waits, can start with another declaration's sizes.
// No rollout would replace it. A lower min is too late for a driver whose template may keep a minimum of its own below the old one.
func (d *Declaration) CanBecome(other *Declaration) bool {
	return d.Claim != "" && d.injection != "" && d.injection == other.injection && slices.EqualFunc(d.Pools, other.Pools, func(was, is poolspec.Pool) bool {
		library, _ := driver.Lookup(was.Driver)
		_, hasMinimum := library.Setting(driver.Minimum)
		return is.Min >= was.Min || !hasMinimum
	})
}

// Equal reports whether the two declarations say the same.
func (d *Declaration) Equal(other *Declaration) bool {
	return d == other || d.SamePools(other) && d.MaxPods == other.MaxPods && d.GuaranteedReplicas == other.GuaranteedReplicas && d.Claim == other.Claim
}
