package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// ReservationLife is how long an admitted change counts without being stored,
// as when a later webhook refuses it.
const ReservationLife = 15 * time.Second

// Reservations holds the changes that were admitted and may not have reached
// every replica's index. All replicas share one, and replace it under
// optimistic concurrency, so two cannot both sell the last connections.
type Reservations struct {
	Pending []Reservation `json:"pending,omitempty"`
	// Landed holds, for each kind, the newest version of a change that has left
	// Pending. A replica catches up with it before it judges.
	Landed map[string]Landing `json:"landed,omitempty"`
}

// Reservation is an admitted change. Its object's Version is the one that it replaces.
type Reservation struct {
	Object  *workload.Object `json:"object"`
	Expires time.Time        `json:"expires"`
}

// Landing is a stored change.
type Landing struct {
	Version workload.Version `json:"version"`
	Expires time.Time        `json:"expires"`
}

// Request is a change to judge.
type Request struct {
	// Object's Version is the one that it replaces.
	Object *workload.Object
	// Old is the object that it replaces, which the index lacks if that had no label; nil on creation.
	Old *workload.Object
	// ScaleOnly is set when the Object holds only its name, UID, version and replicas.
	ScaleOnly bool
	DryRun    bool
}

// Judge answers requests in order, each against the index, the reservations and
// those before it. It returns the reservations to store before the answers hold,
// or nil if they need none; nil holds none. seen gives the newest version of an object that the index has had.
func (r *Reservations) Judge(index *demand.Index, requests []Request, seen func(*workload.Object) workload.Version, now time.Time) ([]Verdict, *Reservations) {
	next := cmp.Or(r, &Reservations{}).outstanding(seen, now)
	pending := &overlay{index: index, slots: map[workload.Account]int{}}
	defer pending.remove()
	for _, reservation := range next.Pending {
		pending.keep(lay(index, reservation.Object))
	}
	waiting := len(next.Pending)

	verdicts, reserved := make([]Verdict, len(requests)), false
	for i, request := range requests {
		current := index.Object(request.Object.Ref)
		object := request.change(current)
		if object == nil {
			continue
		}
		t := &trial{edit: lay(index, object), pending: pending, index: index, old: cmp.Or(request.Old, current), now: now}
		if fault := recovery.Catch(t.judgeAll); fault != nil {
			t.Verdict = Unchecked(fault) // as the webhook's failure policy would
		}
		if t.Reason == ReasonOverBudget && waiting > 0 {
			t.Refusal += fmt.Sprintf(" The other floors include changes that were admitted in the last %s and are not stored yet.", ReservationLife)
		}
		if verdicts[i] = t.Verdict; t.Refused() || request.DryRun || !next.reserve(t, current, now) {
			t.undo()
			continue
		}
		reserved = true
		pending.keep(t.edit)
	}
	if !reserved {
		return verdicts, nil
	}
	return verdicts, next
}

// reserve adds an admitted change, unless no later one could be judged wrongly without it.
func (r *Reservations) reserve(t *trial, current *workload.Object, now time.Time) bool {
	object, lowers := t.changed, t.lowers()
	if !slices.ContainsFunc(t.after, func(m *demand.Member) bool { return len(m.Claims) > 0 && t.index.Budget(m.Budget) != nil }) || lowers && !t.raises() {
		return false
	}
	replaced := !lowers && r.removeLast(object.Ref)
	// An autoscaler, or a workload with no pods, raises no floor until its counterpart changes.
	if !t.raises() && !replaced && current != nil && (object.Target.IsZero() || object.Replicas <= current.Replicas) {
		return false
	}
	r.Pending = append(r.Pending, Reservation{Object: object, Expires: now.Add(ReservationLife)})
	return true
}

// change is the object as the request would leave it; nil if it bears on no budget.
func (r Request) change(current *workload.Object) *workload.Object {
	object := r.Object
	if r.ScaleOnly {
		if current == nil || current.UID != object.UID {
			return nil
		}
		object = current.WithReplicas(object.Replicas)
		object.Version = r.Object.Version
	}
	if !object.Matters() || object.IsPart() {
		return nil
	}
	return object
}

func (r *Reservations) outstanding(seen func(*workload.Object) workload.Version, now time.Time) *Reservations {
	next := &Reservations{Landed: map[string]Landing{}}
	maps.Copy(next.Landed, r.Landed)
	maps.DeleteFunc(next.Landed, func(_ string, landing Landing) bool { return !now.Before(landing.Expires) })
	for _, reservation := range r.Pending {
		// Once the object has moved on, the write has either landed or must be admitted again.
		object := reservation.Object
		if object == nil {
			continue
		}
		if version := seen(object); version > object.Version {
			next.Landed[object.Kind] = Landing{max(version, next.Landed[object.Kind].Version), now.Add(ReservationLife)}
		} else if now.Before(reservation.Expires) {
			next.Pending = append(next.Pending, reservation)
		}
	}
	return next
}

func (r *Reservations) removeLast(ref workload.Ref) bool {
	for i, reservation := range slices.Backward(r.Pending) {
		if reservation.Object.Ref == ref {
			r.Pending = slices.Delete(r.Pending, i, i+1)
			return true
		}
	}
	return false
}
