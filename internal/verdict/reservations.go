package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/internal/cache"
	"github.com/poolbudget/poolbudget/internal/demand"
	"github.com/poolbudget/poolbudget/internal/recovery"
	"github.com/poolbudget/poolbudget/internal/workload"
)

// ReservationLife is how long an admitted change counts without being stored,
// as when a later webhook refuses it.
const ReservationLife = 15 * time.Second

// Reservations holds the changes that were admitted and may not have reached
// every replica's cache. All replicas share one, and replace it under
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

// Change is what admission is asked about.
type Change struct {
	// Object's Version is the one that it replaces.
	Object *workload.Object
	// Old is the object that it replaces, which the cache lacks if that had no label; nil on creation.
	Old *workload.Object
	// ScaleOnly is set when both hold only their name, UID, version and replicas.
	ScaleOnly bool
	DryRun    bool
	// Again is set when it has just been admitted, and takes the place of its own reservation.
	Again bool
}

// Judge answers changes in order, each against the cache, the reservations and those before it. It returns
// the reservations to store before the answers hold, or nil if they need none; nil holds none.
// seen gives the newest version of an object that the cache has had.
func (r *Reservations) Judge(c *cache.Cache, changes []Change, seen func(*workload.Object) workload.Version, now time.Time) ([]Verdict, *Reservations) {
	next := cmp.Or(r, &Reservations{}).outstanding(seen, now)
	reserved := false
	for _, change := range changes {
		reserved = change.Again && !change.DryRun && next.removeLast(change.Object.Ref) || reserved
	}
	var objects []*workload.Object
	for _, reservation := range next.Pending {
		objects = append(objects, reservation.Object)
	}
	for _, change := range changes {
		objects = append(objects, change.Object)
	}
	fork, pending := c.Fork(objects...), &overlay{slots: map[slotsKey]int{}}
	for _, reservation := range next.Pending {
		pending.keep(applyTo(fork, reservation.Object))
		pending.life = ReservationLife
	}

	verdicts := make([]Verdict, len(changes))
	for i, change := range changes {
		current := fork.Object(change.Object.Ref)
		object := change.result(current)
		if object == nil {
			continue
		}
		object = object.Under(fork.ClaimsOf(object.Namespace, object.Labels))
		t := &trial{pending: pending, old: current, now: now, was: map[string]*view{}}
		if !change.ScaleOnly {
			t.old = cmp.Or(change.Old, current)
		}
		fault := recovery.Catch(func() { object = t.judgeStep(fork, change, object, now) })
		t.edit = applyTo(fork, object)
		if fault = cmp.Or(fault, recovery.Catch(t.judgeAll)); fault != nil {
			t.Verdict = Unchecked(fault) // as the webhook's failure policy would
		}
		verdicts[i] = t.Verdict
		if t.Refused() || change.DryRun || !next.reserve(t, current, now) {
			t.drop()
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
	// A claim may select a workload that is on its way, and its pods are routed before it is stored.
	if object, lowers := t.changed, t.lowers(); object.Claim == nil {
		if !slices.ContainsFunc(t.after, func(m *demand.Member) bool { return len(m.Requests) > 0 && t.fork.Budget(m.Budget) != nil }) || lowers && !t.raises() {
			return false
		}
		replaced := !lowers && r.removeLast(object.Ref)
		// An autoscaler, or a workload with no pods, raises no floor until its counterpart changes.
		if !t.raises() && !replaced && current != nil && len(t.before) > 0 && (object.Target.IsZero() || object.Replicas <= current.Replicas) {
			return false
		}
	}
	r.Pending = append(r.Pending, Reservation{Object: t.changed, Expires: now.Add(ReservationLife)})
	return true
}

// result is the object as the change would leave it; nil if it bears on no budget.
func (c Change) result(current *workload.Object) *workload.Object {
	object := c.Object
	if c.ScaleOnly {
		if current == nil || current.UID != object.UID {
			return nil
		}
		object = current.WithReplicas(object.Replicas)
		object.Version = c.Object.Version
	}
	if !object.Matters() || object.IsPart() {
		return nil
	}
	return object
}

// PendingClaims lists the claims that are admitted, and that the cache has not had.
func (r *Reservations) PendingClaims(seen func(*workload.Object) workload.Version, now time.Time) (claims []*workload.Object) {
	for _, reservation := range r.outstanding(seen, now).Pending {
		if reservation.Object.Claim != nil {
			claims = append(claims, reservation.Object)
		}
	}
	return claims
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
