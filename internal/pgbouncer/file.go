package pgbouncer

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// revisionUser is the last line of the file. Its limit is the file's revision, so
// SHOW USERS proves which file a process has read to the end. RELOAD's reply does
// not: before 1.25 it reports success on a broken file.
const revisionUser = "poolbudget.revision"

// Limit is one user's line.
type Limit struct {
	User      string `json:"user"`
	PoolSize  int    `json:"poolSize"`
	Databases int    `json:"databases"`
	PoolMode  string `json:"poolMode,omitempty"`
	// These are 0 where PgBouncer's own setting applies.
	IdleTransactionSeconds int `json:"idleTransactionSeconds,omitempty"`
	QuerySeconds           int `json:"querySeconds,omitempty"`
	ClientIdleSeconds      int `json:"clientIdleSeconds,omitempty"`
	TransactionSeconds     int `json:"transactionSeconds,omitempty"`
	ClientConnections      int `json:"clientConnections,omitempty"`
}

// option is a key of a user's line that only some versions read, with the spec's field for it.
type option struct {
	key, field string
	since      Version
	value      int
}

func (l Limit) options() []option {
	return []option{
		{"idle_transaction_timeout", "idleTransactionTimeout", sinceUserTimeouts, l.IdleTransactionSeconds},
		{"query_timeout", "queryTimeout", sinceUserTimeouts, l.QuerySeconds},
		{"client_idle_timeout", "clientIdleTimeout", sinceUserTimeouts, l.ClientIdleSeconds},
		{"max_user_client_connections", "maxClientConnections", sinceUserTimeouts, l.ClientConnections},
		{"transaction_timeout", "transactionTimeout", sinceTransactionTimeout, l.TransactionSeconds},
	}
}

func limitOf(user v1alpha1.PoolerUser) Limit {
	seconds := func(d *v1alpha1.Duration) int {
		return int((ptr.Deref(d, v1alpha1.Duration{}).Duration + time.Second - 1) / time.Second)
	}
	return Limit{
		PoolMode: user.PoolMode, IdleTransactionSeconds: seconds(user.IdleTransactionTimeout), QuerySeconds: seconds(user.QueryTimeout),
		ClientIdleSeconds: seconds(user.ClientIdleTimeout), TransactionSeconds: seconds(user.TransactionTimeout), ClientConnections: int(user.MaxClientConnections),
	}
}

// Connections is the user's max_user_connections.
func (l Limit) Connections() int { return l.PoolSize * l.Databases }

// Limits turns a pooler's shares into lines, ordered by user.
func Limits(pooler v1alpha1.Pooler, shares []v1alpha1.Share) []Limit {
	users := make(map[string]v1alpha1.PoolerUser, len(pooler.Users))
	for _, user := range pooler.Users {
		users[user.Name] = user
	}
	limits := make([]Limit, 0, len(shares))
	for _, share := range shares {
		limit := limitOf(users[share.User])
		// PgBouncer reads 0 as no limit.
		limit.User, limit.PoolSize, limit.Databases = share.User, max(1, int(share.Size)), max(1, int(share.Databases))
		limits = append(limits, limit)
	}
	slices.SortFunc(limits, func(a, b Limit) int { return strings.Compare(a.User, b.User) })
	return limits
}

// File is the [users] file that a pooler's pods include.
type File struct {
	// Version is the oldest PgBouncer that must be able to read it.
	Version Version `json:"version"`
	Limits  []Limit `json:"limits"`
	// Removed users keep an empty line until every process has read it, since
	// deleting a line leaves its limits in force.
	Removed []string `json:"removed,omitempty"`
	// Planned are the shares that the limits go back to when nothing moves them any more. They are not in the text.
	Planned []v1alpha1.Share `json:"planned,omitempty"`
	// Revision is positive, and changes with the limits.
	Revision int `json:"revision"`
}

// Next returns the file that follows f and holds these limits. The zero File is
// the one before the first.
func (f File) Next(version Version, limits []Limit) File {
	if f.Revision > 0 && f.Version == version && slices.Equal(f.Limits, limits) {
		return f
	}
	removed := slices.Clone(f.Removed)
	for _, old := range f.Limits {
		removed = append(removed, old.User)
	}
	next := File{Version: version, Limits: limits, Revision: f.Revision}
	next.Removed = slices.DeleteFunc(removed, func(user string) bool { _, listed := next.Limit(user); return listed })
	slices.Sort(next.Removed)
	return next.Revised()
}

// Revised returns f under a new revision, which makes every process reload it.
// The revision depends on the one before, so that limits which change and change
// back are not mistaken for the first ones.
func (f File) Revised() File {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(f.Render())) // A hash never fails.
	revision := int(hash.Sum32()%(math.MaxInt32-1)) + 1
	if revision == f.Revision {
		revision++
	}
	f.Revision = revision
	return f
}

// Shares turns the lines back into shares.
func (f File) Shares() (shares []v1alpha1.Share) {
	for _, limit := range f.Limits {
		shares = append(shares, v1alpha1.Share{User: limit.User, Size: int64(limit.PoolSize), Databases: int64(limit.Databases)})
	}
	return shares
}

// Limit returns the user's line.
func (f File) Limit(user string) (Limit, bool) {
	index := slices.IndexFunc(f.Limits, func(limit Limit) bool { return limit.User == user })
	if index < 0 {
		return Limit{}, false
	}
	return f.Limits[index], true
}

// Render returns the file's text. Keys and names that f.Version cannot read are
// left out, because PgBouncer would refuse to start.
func (f File) Render() string {
	var text strings.Builder
	text.WriteString("; Written by poolbudget. To change it, edit the DatabaseBudget.\n[users]\n")
	line := func(user, settings string) {
		if key, err := spell(user, f.Version); err == nil {
			text.WriteString(key + " =" + settings + "\n")
		}
	}
	for _, limit := range f.Limits {
		line(limit.User, limit.settings(f.Version))
	}
	for _, user := range f.Removed {
		line(user, "")
	}
	fmt.Fprintf(&text, "%s = max_user_connections=%d\n", revisionUser, f.Revision)
	return text.String()
}

func (l Limit) settings(version Version) string {
	var settings strings.Builder
	if version.AtLeast(SinceUserLimits) {
		fmt.Fprintf(&settings, " pool_size=%d", l.PoolSize)
	}
	fmt.Fprintf(&settings, " max_user_connections=%d", l.Connections())
	if slices.Contains([]string{ModeSession, ModeTransaction, ModeStatement}, l.PoolMode) {
		settings.WriteString(" pool_mode=" + l.PoolMode)
	}
	for _, option := range l.options() {
		if option.value > 0 && version.AtLeast(option.since) {
			fmt.Fprintf(&settings, " %s=%d", option.key, option.value)
		}
	}
	return settings.String()
}
