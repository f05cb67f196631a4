package recommend

import (
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/cli/forecast"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// Result is a recommendation for one budget. Its JSON is an interface: add fields, but change none.
type Result struct {
	Budget string `json:"budget"`
	// From and To are the history's ends.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// TooShort is set while it spans less than a day.
	TooShort  bool        `json:"tooShort"`
	Workloads []*Workload `json:"workloads"`
	// Unseen are the likely clients of which the server has shown nothing.
	Unseen []Unseen `json:"unseen,omitempty"`
	// Others are the clients in the history that no claim could select.
	Others []Other `json:"others,omitempty"`
	// Plan is the budget's with the claims. Its refusals include those of claims that admission would reject today.
	Plan forecast.Budget `json:"plan"`
	// FitsAt is a percentile at which the claims would fit, where they do not.
	FitsAt   float64  `json:"fitsAtPercentile,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// Claims are in an order in which admission passes each.
	Claims []Claim `json:"-"`
}

// Claim is one to apply, with what to know of it.
type Claim struct {
	*v1alpha1.PoolClaim
	Notes []string
}

// Spread is a count's median over time, and its highest.
type Spread struct {
	Usual int `json:"usual"`
	Peak  int `json:"peak"`
}

// Certainty says how far the peak in use can be trusted.
type Certainty string

// The certainties, from the least.
const (
	// Brief: it was not followed for a whole day, or was seldom there.
	Brief Certainty = "brief"
	// Full: all of the pool was in use, so more may have been wanted.
	Full Certainty = "full"
	// Rough: the server shows only bounds.
	Rough Certainty = "rough"
	Sure  Certainty = "sure"
)

// Workload is one that the server has seen.
type Workload struct {
	workload.Ref
	Joined   bool   `json:"joined"`
	Replicas Spread `json:"replicas"`
	// InUse is that of its busiest pod.
	InUse Spread `json:"inUse"`
	// Seen is how long it had connections, and FullFor how long all of a pool of today's size was in use.
	Seen      Seconds   `json:"seenSeconds"`
	FullFor   Seconds   `json:"fullSeconds,omitempty"`
	Certainty Certainty `json:"certainty"`
	// Pools are its direct ones on this server.
	Pools []Pool `json:"pools"`
	// GuaranteedReplicas is set for an autoscaled workload.
	GuaranteedReplicas int `json:"guaranteedReplicas,omitempty"`
	// Claim is the name of the proposed one, if there is any.
	Claim string   `json:"claim,omitempty"`
	Notes []string `json:"notes,omitempty"`

	// Under Enforce, requests would have waited at min for ShortFor, and its autoscaler been held at HeldAt for HeldFor.
	ShortFor Seconds `json:"shortSeconds,omitempty"`
	HeldAt   int     `json:"heldAt,omitempty"`
	HeldFor  Seconds `json:"heldSeconds,omitempty"`
}

// Pool is one pool's sizes. Today is 0 where it is unknown.
type Pool struct {
	Today int `json:"today,omitempty"`
	Min   int `json:"min"`
	Max   int `json:"max"`
	// Planned is what Enforce would give new pods.
	Planned int `json:"planned,omitempty"`
	// Counted is set if the operator cannot set its size.
	Counted bool `json:"counted,omitempty"`
}

// Unseen is a workload that has no history, and what is known of it.
type Unseen struct {
	workload.Ref
	Known string `json:"known"`
}

// Other is a role, or a workload that is gone or of a kind that the operator does not read.
type Other struct {
	workload.Ref
	// Open is the most that it had open in one pod, or as a role in all.
	Open int `json:"open"`
	// Reserved is the part of those that the reserves for superusers and for a provider cover.
	Reserved int     `json:"reserved,omitempty"`
	Seen     Seconds `json:"seenSeconds"`
	Why      string  `json:"why"`
}

// Seconds is a length of time.
type Seconds int64

func seconds(d time.Duration) Seconds { return Seconds((d + time.Second - 1) / time.Second) }
