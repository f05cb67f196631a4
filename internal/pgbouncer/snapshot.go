package pgbouncer

import (
	"cmp"
	"strconv"
	"time"
)

// The values of pool_mode.
const (
	ModeSession     = "session"
	ModeTransaction = "transaction"
	ModeStatement   = "statement"
)

// consoleDatabase is the console's own database, which has no server connections.
const consoleDatabase = "pgbouncer"

// Snapshot is what one PgBouncer process reports. The console's own pool and totals are left out.
type Snapshot struct {
	Version Version
	Config  Config
	// Revision is that of the [users] file last read to its end; 0 if none was,
	// and before 1.23.
	Revision int
	Users    map[string]User
	Pools    []Pool
	// ReservePools holds each database entry's reserve_pool_size, and Stats its totals.
	ReservePools map[string]int
	Stats        map[string]Stats
	// DatabaseModes holds each database entry's pool_mode, which is empty when inherited.
	DatabaseModes []string
}

// PodSnapshot is a Snapshot with where it was taken.
type PodSnapshot struct {
	Pod string
	Snapshot
	// Earlier holds the totals of the pod's snapshot before, if there was one.
	Earlier map[string]Stats
}

// Config holds SHOW CONFIG by key. A key that the version lacks is absent.
type Config map[string]string

// Int returns a numeric setting, or 0 if the version lacks it.
func (c Config) Int(key string) int { return int(row(c).number(key)) }

// Duration returns a setting that is given in seconds, or 0 if it is off or the version lacks it.
func (c Config) Duration(key string) time.Duration {
	seconds, _ := strconv.ParseFloat(c[key], 64)
	return time.Duration(seconds * float64(time.Second))
}

// User is a row of SHOW USERS. Its pool_size is left out, since up to 1.25.2 a user
// without one shows that of an earlier row.
type User struct {
	// PoolMode is empty when inherited.
	PoolMode string
	// MaxConnections is the max_user_connections in force; 0 is no limit. Before
	// 1.23 it is the global setting, as the console does not show a user's own.
	MaxConnections int
}

// Pool is a row of SHOW POOLS: one user on one database entry.
type Pool struct {
	Database, User string
	// Mode is the pool_mode in force.
	Mode string
	// ClientsActive counts the clients that are being served or are idle.
	ClientsActive  int
	ClientsWaiting int
	// Servers counts server connections in every state, the next two included.
	Servers          int
	ServersActive    int
	ServersLoggingIn int
	// MaxWait is how long the oldest waiting client has waited.
	MaxWait time.Duration
}

// Stats is a row of SHOW STATS: totals for one database entry since the process started.
type Stats struct {
	Transactions int64
	// WaitTime is spent by clients in the queue. TransactionTime includes it, so
	// connections were held for TransactionTime less WaitTime.
	WaitTime, TransactionTime time.Duration
}

// ServersByUser returns the server connections that each user holds. Users with none are absent.
func (s Snapshot) ServersByUser() map[string]int {
	held := map[string]int{}
	for _, pool := range s.Pools {
		if pool.Servers > 0 {
			held[pool.User] += pool.Servers
		}
	}
	return held
}

// Modes returns the pool_mode of each of a user's pools, or if it has none, each that it could get.
func (s Snapshot) Modes(user string) (modes []string) {
	for _, pool := range s.Pools {
		if pool.User == user {
			modes = append(modes, pool.Mode)
		}
	}
	if len(modes) > 0 {
		return modes
	}
	for _, mode := range s.DatabaseModes {
		modes = append(modes, cmp.Or(s.Users[user].PoolMode, mode, s.Config["pool_mode"]))
	}
	if len(modes) > 0 {
		return modes
	}
	return []string{cmp.Or(s.Users[user].PoolMode, s.Config["pool_mode"])}
}

// row is one line of a SHOW command by column name, since versions insert columns in the middle.
type row map[string]string

// number reads a column that a version may lack, as 0 if it does.
func (r row) number(column string) int64 {
	value, _ := strconv.ParseInt(r[column], 10, 64)
	return value
}

func (r row) sum(columns ...string) int {
	total := 0
	for _, column := range columns {
		total += int(r.number(column))
	}
	return total
}

func (r row) microseconds(column string) time.Duration {
	return time.Duration(r.number(column)) * time.Microsecond
}

func (s *Snapshot) addSetting(r row) { s.Config[r["key"]] = r["value"] }

func (s *Snapshot) addUser(r row) {
	if r["name"] == revisionUser {
		s.Revision = r.sum("max_user_connections")
		return
	}
	s.Users[r["name"]] = User{
		PoolMode:       r["pool_mode"],
		MaxConnections: cmp.Or(r.sum("max_user_connections"), s.Config.Int("max_user_connections")),
	}
}

func (s *Snapshot) addDatabase(r row) {
	s.ReservePools[r["name"]] = r.sum("reserve_pool", "reserve_pool_size") // Renamed in 1.24.
	if r["name"] != consoleDatabase {
		s.DatabaseModes = append(s.DatabaseModes, r["pool_mode"])
	}
}

func (s *Snapshot) addPool(r row) {
	if r["database"] == consoleDatabase {
		return
	}
	s.Pools = append(s.Pools, Pool{
		Database:       r["database"],
		User:           r["user"],
		Mode:           r["pool_mode"],
		ClientsActive:  r.sum("cl_active"),
		ClientsWaiting: r.sum("cl_waiting"),
		// sv_active_cancel is left out: a cancel request takes no slot on the server.
		Servers:          r.sum("sv_active", "sv_being_canceled", "sv_idle", "sv_used", "sv_tested", "sv_login"),
		ServersActive:    r.sum("sv_active"),
		ServersLoggingIn: r.sum("sv_login"),
		MaxWait:          time.Duration(r.number("maxwait"))*time.Second + r.microseconds("maxwait_us"),
	})
}

func (s *Snapshot) addStats(r row) {
	if r["database"] == consoleDatabase {
		return
	}
	s.Stats[r["database"]] = Stats{
		Transactions:    r.number("total_xact_count"),
		WaitTime:        r.microseconds("total_wait_time"),
		TransactionTime: r.microseconds("total_xact_time"),
	}
}
