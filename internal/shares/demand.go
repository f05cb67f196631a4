package shares

import (
	"slices"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	// peakWindow is how long a user's peak keeps its connections from others.
	peakWindow = 30 * time.Second
	// queueWindow is the time within which two readings must show a queue.
	queueWindow = 5 * time.Second
	// firstLook is how long a user is watched before it is taken to need less than it has.
	firstLook = 3 * time.Second
)

// Demand is what a pooler's users have lately used, by name. Losing it moves nothing.
type Demand map[string]*userDemand

type userDemand struct {
	since    time.Time
	readings []reading
	// wants is a pool size. It changes only when the load does, so that steady load moves nothing.
	wants int
	// former is what it wanted until it fell idle beside another's queue, at idleAt. That keeps only its planned share.
	former int
	idleAt time.Time
	// raisedAt is when a queue last raised it from no more than the user had.
	raisedAt time.Time
	session  bool
}

type reading struct {
	at time.Time
	// clients are those that hold or await a connection, in the user's busiest pool.
	clients int
	queued  bool
}

// Observe takes one pod's console, which runs with the current shares.
func (d Demand) Observe(console pgbouncer.Snapshot, current []v1alpha1.Share, now time.Time) {
	clients, contested := map[string]int{}, false
	for _, pool := range console.Pools {
		contested = contested || pool.ClientsWaiting > 0
		clients[pool.User] = max(clients[pool.User], pool.ServersActive+pool.ClientsWaiting)
	}
	for _, share := range current {
		has := int(share.Size)
		if d[share.User] == nil {
			d[share.User] = &userDemand{since: now, wants: has}
		}
		u := d[share.User]
		u.session = slices.Contains(console.Modes(share.User), pgbouncer.ModeSession)
		u.readings = slices.DeleteFunc(u.readings, func(r reading) bool { return now.Sub(r.at) > peakWindow })
		u.readings = append(u.readings, reading{now, clients[share.User], clients[share.User] > has})
		u.follow(has, now)
		if contested {
			u.giveWay(now)
		}
	}
}

// enoughFor is a quarter and one more, since readings are samples.
func enoughFor(clients int) int { return clients + clients/4 + 1 }

// within returns the most clients, and the number of queues, in the readings of a period that has just ended.
func (u *userDemand) within(period time.Duration, now time.Time) (peak, queues int) {
	for _, r := range u.readings {
		if now.Sub(r.at) > period {
			continue
		}
		peak = max(peak, r.clients)
		if r.queued {
			queues++
		}
	}
	return peak, queues
}

// giveWay is for a user whose load has all but ended.
func (u *userDemand) giveWay(now time.Time) {
	if peak, _ := u.within(queueWindow, now); 4*enoughFor(peak) <= u.wants && now.Sub(u.since) >= firstLook {
		u.former, u.idleAt, u.wants = u.wants, now, enoughFor(peak)
		u.readings = slices.DeleteFunc(u.readings, func(r reading) bool { return now.Sub(r.at) > queueWindow })
	}
}

func (u *userDemand) follow(has int, now time.Time) {
	if now.Sub(u.idleAt) > peakWindow {
		u.former = 0
	}
	peak, _ := u.within(peakWindow, now)
	_, queues := u.within(queueWindow, now)
	enough := enoughFor(peak)
	switch {
	case peak > u.wants && queues > 1:
		if u.wants <= has {
			u.raisedAt = now
		}
		u.wants = enough
	case peak > u.wants:
		u.wants = max(u.wants, min(enough, has))
	case 4*enough <= 3*u.wants && now.Sub(u.since) >= firstLook:
		u.wants = enough
	}
}

// RaisedAt is when a queue last made a user want more than it had.
func (d Demand) RaisedAt() (last time.Time) {
	for _, u := range d {
		if u.raisedAt.After(last) {
			last = u.raisedAt
		}
	}
	return last
}
