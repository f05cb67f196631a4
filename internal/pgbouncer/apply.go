package pgbouncer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	calmInterval = 20 * time.Millisecond
	// calmLooks is how many looks in a row must find no login under way.
	calmLooks = 3
	// quickRetry stands in for server_login_retry during quickRetryPeriod.
	quickRetry       = "0.01"
	quickRetryPeriod = 400 * time.Millisecond
)

// ErrLoginsUnderWay means that a command was held back, and may be tried again.
var ErrLoginsUnderWay = errors.New("it keeps logging in to the server, and replacing its connections now would fail clients")

// Reload makes the process read its files again. Only a later Snapshot tells
// whether it did. now is a recent snapshot.
func (c *Console) Reload(ctx context.Context, now Snapshot) error {
	if now.Version.AtLeast(sinceQuietReload) || now.Config["server_tls_sslmode"] == "disable" {
		return c.exec(ctx, "RELOAD")
	}
	return c.recycle(ctx, []string{"RELOAD"}, func(Pool) bool { return true })
}

// Shrink has the connections above the file's limits closed as their clients
// release them. PgBouncer does that by itself only for idle ones: a busy pool
// hands each freed connection to the next client. It reports whether there were
// any; once is then enough for that file. now is a recent snapshot.
func (c *Console) Shrink(ctx context.Context, now Snapshot, file File) (bool, error) {
	databases := oversized(now, file)
	if len(databases) == 0 {
		return false, nil
	}
	commands := make([]string, len(databases))
	for i, database := range databases {
		commands[i] = `RECONNECT "` + strings.ReplaceAll(database, `"`, `""`) + `"`
	}
	err := c.recycle(ctx, commands, func(pool Pool) bool { return slices.Contains(databases, pool.Database) })
	return err == nil, err
}

// oversized returns the database entries that hold connections which the file does not allow.
func oversized(now Snapshot, file File) []string {
	held := now.ServersByUser()
	databases := map[string]bool{}
	for _, pool := range now.Pools {
		limit, listed := file.Limit(pool.User)
		switch {
		case pool.Servers == 0:
		case listed && held[pool.User] > limit.Connections(),
			listed && pool.Servers > limit.PoolSize+now.ReservePools[pool.Database],
			// A removed user's idle connections would stay until server_idle_timeout.
			pool.ClientsActive+pool.ClientsWaiting == 0 && slices.Contains(file.Removed, pool.User):
			databases[pool.Database] = true
		}
	}
	return slices.Sorted(maps.Keys(databases))
}

// recycle runs commands that replace the server connections of the affected pools.
//
// Such a command aborts a server login that is under way, which PgBouncer takes
// for a failure: it opens nothing for server_login_retry (15 s), and turns clients
// away once the pool has emptied. So recycle waits for a moment without logins.
// One may still begin just before the command, so it also shortens that pause briefly.
func (c *Console) recycle(ctx context.Context, commands []string, affected func(Pool) bool) error {
	if err := c.awaitCalm(ctx, affected); err != nil {
		return err
	}
	for _, command := range commands {
		if err := c.exec(ctx, command); err != nil {
			return err
		}
	}
	return c.retryLoginsQuickly(context.WithoutCancel(ctx))
}

func (c *Console) awaitCalm(ctx context.Context, affected func(Pool) bool) error {
	calm := 0
	err := wait.PollUntilContextTimeout(ctx, calmInterval, Timeout, true, func(context.Context) (bool, error) {
		var now Snapshot
		err := c.query(ctx, "SHOW POOLS", now.addPool)
		calm++
		if slices.ContainsFunc(now.Pools, func(pool Pool) bool { return pool.ServersLoggingIn > 0 && affected(pool) }) {
			calm = 0
		}
		return calm >= calmLooks, err
	})
	if wait.Interrupted(err) {
		return ErrLoginsUnderWay
	}
	return err
}

func (c *Console) retryLoginsQuickly(ctx context.Context) error {
	const setting = "server_login_retry"
	now := Snapshot{Config: Config{}}
	if err := c.query(ctx, "SHOW CONFIG", now.addSetting); err != nil {
		return err
	}
	if err := c.exec(ctx, "SET "+setting+" = '"+quickRetry+"'"); err != nil {
		return err
	}
	time.Sleep(quickRetryPeriod)
	return c.exec(ctx, fmt.Sprintf("SET %s = '%g'", setting, now.Config.Duration(setting).Seconds()))
}
