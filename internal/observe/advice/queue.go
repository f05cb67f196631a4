package advice

import (
	"fmt"
	"time"

	"github.com/poolbudget/poolbudget/internal/pgbouncer"
)

const (
	// A shorter wait costs a request next to nothing.
	noticeableWait = 10 * time.Millisecond
	// shortHold is the longest that an ordinary transaction holds a connection.
	shortHold = 100 * time.Millisecond
	// farLarger is the ratio of client to server connections past which the clients' pools never fill.
	farLarger = 10
)

// queue is one user's waiting clients, over a pooler's pods and databases.
type queue struct {
	waiting, busy int
	longestWait   time.Duration
	sessionMode   bool
	// recent sums the databases concerned since the reading before.
	recent pgbouncer.Stats
}

func (e *evaluation) queues(pooler Pooler) {
	for user, q := range pooler.queues() {
		if max(q.longestWait, q.mean(q.recent.WaitTime)) >= noticeableWait {
			code, evidence, fix := e.diagnose(q)
			e.advise(code, pooler.userSubject(user), q.describe()+evidence, fix)
		}
	}
}

func (p Pooler) queues() map[string]queue {
	byUser := map[string]queue{}
	for _, console := range p.Consoles {
		for _, pool := range console.Pools {
			if pool.ClientsWaiting == 0 {
				continue
			}
			q := byUser[pool.User]
			q.waiting += pool.ClientsWaiting
			q.busy += pool.ServersActive
			q.longestWait = max(q.longestWait, pool.MaxWait)
			q.sessionMode = q.sessionMode || pool.Mode == pgbouncer.ModeSession
			now, earlier := console.Stats[pool.Database], console.Earlier[pool.Database]
			// Totals that fell belong to a process that has restarted.
			if console.Earlier != nil && now.Transactions >= earlier.Transactions {
				q.recent.Transactions += now.Transactions - earlier.Transactions
				q.recent.WaitTime += now.WaitTime - earlier.WaitTime
				q.recent.TransactionTime += now.TransactionTime - earlier.TransactionTime
			}
			byUser[pool.User] = q
		}
	}
	return byUser
}

func (q queue) mean(total time.Duration) time.Duration {
	return total / time.Duration(max(q.recent.Transactions, 1))
}

// hold is the larger of two estimates. The totals are for a whole database and
// miss transactions that have not ended; the pace of the queue has neither fault.
func (q queue) hold() time.Duration {
	// PgBouncer starts a transaction's clock when it arrives, so its total includes the wait.
	held := max(0, q.recent.TransactionTime-q.recent.WaitTime)
	return max(q.mean(held), q.longestWait*time.Duration(q.busy)/time.Duration(q.waiting))
}

func (q queue) describe() string {
	text := fmt.Sprintf("%d clients wait for %d busy server connections, the oldest for %s.", q.waiting, q.busy, brief(q.longestWait))
	if q.recent.Transactions > 0 {
		text += fmt.Sprintf(" The mean wait is %s.", brief(q.mean(q.recent.WaitTime)))
	}
	return text
}

// diagnose advises a larger share only when nothing speaks against it.
func (in Input) diagnose(q queue) (code, evidence, fix string) {
	held := fmt.Sprintf(" A transaction holds its connection for about %s.", brief(q.hold()))
	switch {
	case q.busy == 0:
		return QueueUnexplained, "", "Read PgBouncer's log: it is paused, cannot log in to the server, or has spent this user's limit on another database."
	case q.sessionMode:
		return QueueFromHoldTime, " In session mode a client holds its connection until it disconnects.",
			"Use pool_mode = transaction, or keep the clients' pools within the share."
	case q.hold() > shortHold:
		return QueueFromHoldTime, held, "Shorten the transactions. A larger share would move the queue into the server."
	case in.Spec.Server == nil || in.Server == nil || !in.Server.SeesActivity:
		return QueueUnexplained, held, in.wayToSeeLoad() + ": a larger share helps only if the server has room."
	}
	active, useful := int(in.Server.Usage.Active), in.Spec.Server.UsefulConnections()
	evidence = held + fmt.Sprintf(" The server has %d active connections, and serves about %d at once.", active, useful)
	if active >= useful {
		return QueueFromBusyServer, evidence, "Make the statements cheaper, or the server larger. A larger share would slow every statement down."
	}
	return QueueFromSmallShare, evidence, fmt.Sprintf("Raise this user's share in spec.poolers, by at most %d connections over all pods.", useful-active)
}

// wayToSeeLoad asks only for what is missing.
func (in Input) wayToSeeLoad() string {
	switch {
	case in.Spec.Server == nil && in.Spec.Connection == nil:
		return "Set spec.server.cores and a spec.connection with pg_monitor"
	case in.Spec.Server == nil:
		return "Set spec.server.cores"
	case in.Spec.Connection == nil:
		return "Set a spec.connection with pg_monitor"
	}
	return "Mend what the condition ServerObserved reports"
}

func (e *evaluation) twoQueues(pooler Pooler) {
	clients := map[string]int{}
	for _, pool := range e.Pools {
		if pool.Via == pooler.Name {
			clients[pool.User] += pool.Pods * pool.Processes * (pool.Size + pool.Overflow)
		}
	}
	for user, share := range pooler.Shares {
		most, mode := share*farLarger, ""
		if _, shared := pooler.multiplexing(user); !shared && len(pooler.Consoles) > 0 {
			most, mode = share, " in session mode"
		}
		if share > 0 && clients[user] > most {
			e.advise(TwoQueues, pooler.userSubject(user),
				fmt.Sprintf("Its clients' pools add up to %d connections at full scale, on a share of %d%s. "+
					"Requests then wait in PgBouncer, where the pools' acquire timeouts and metrics do not see them.", clients[user], share, mode),
				fmt.Sprintf("Lower those pools' max until they add up to %d or fewer.", most))
		}
	}
}
