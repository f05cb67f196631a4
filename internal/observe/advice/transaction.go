package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/driver"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/postgres"
)

// PostgreSQL reports search_path to a pooler from this version on.
const reportsSearchPath = 18

var sincePreparedStatements = pgbouncer.Version{Major: 1, Minor: 21}

func (e *evaluation) preparedStatements(pool Pool) {
	library, _ := driver.Lookup(pool.Driver)
	pooler := e.Poolers[pool.Via]
	console, shared := pooler.multiplexing(pool.User)
	if !shared || !library.Prepares || pool.Unprepared || console.Config.Int("max_prepared_statements") > 0 {
		return
	}
	cause, remedy := "has max_prepared_statements = 0", "Set max_prepared_statements = 200 in PgBouncer"
	if !console.Version.AtLeast(sincePreparedStatements) {
		cause, remedy = fmt.Sprintf("is PgBouncer %s, which cannot carry them", console.Version), "Upgrade PgBouncer to 1.24 or later"
	}
	e.advise(PreparedStatements, pool.Workload.String(),
		fmt.Sprintf("%s prepares statements by default, and %s, in %s mode, %s.", library.Title, pooler, modeOf(console, pool.User), cause),
		fmt.Sprintf("%s, or set %s. The operator sees that setting only in the pool's env.", remedy, library.DisablePrepared))
}

const connectDirectly = "a direct connection, declared as overhead or as a pool without via."

var features = map[postgres.Feature]v1alpha1.Advice{
	postgres.SearchPath: {Code: SearchPathLeak,
		Evidence: "ran SET search_path, which the next client of that connection inherits.",
		Fix: "Use SET LOCAL or ALTER ROLE ... SET search_path. " +
			"With PostgreSQL 18 and PgBouncer 1.25.1, adding search_path to track_extra_parameters works too."},
	postgres.Listen: {Code: ListenThroughPooler,
		Evidence: "ran LISTEN, whose notifications are lost or reach another client.",
		Fix:      "Give the listener " + connectDirectly},
	postgres.AdvisoryLock: {Code: AdvisoryLockThroughPooler,
		Evidence: "holds a session's advisory lock, which its client may never get back to release.",
		Fix:      "Use pg_advisory_xact_lock, or give the lock's holder " + connectDirectly},
	postgres.Migration: {Code: MigrationThroughPooler,
		Evidence: "changed the schema. Migration tools rely on session locks and settings, which do not follow the client.",
		Fix:      "Run migrations on a direct connection, from a pool that draws on a named reserve."},
}

func (e *evaluation) sessionFeatures() {
	for _, pooler := range e.Poolers {
		for _, sessions := range e.Server.sessionsOf(pooler) {
			feature, needsSession := features[sessions.Feature]
			console, shared := pooler.multiplexing(sessions.Role)
			if needsSession && shared && (sessions.Feature != postgres.SearchPath || !e.Server.tracksSearchPath(console)) {
				evidence := fmt.Sprintf("A server connection in %s mode %s", modeOf(console, sessions.Role), feature.Evidence)
				e.advise(feature.Code, pooler.userSubject(sessions.Role), evidence, feature.Fix)
			}
		}
	}
}

func (s *Server) sessionsOf(pooler Pooler) []postgres.Sessions {
	var all []postgres.Sessions
	for _, holder := range s.Usage.Declared {
		if slices.Contains(pooler.Owners, holder.Ref) {
			all = append(all, holder.Sessions...)
		}
	}
	return all
}

func (s *Server) tracksSearchPath(console pgbouncer.PodSnapshot) bool {
	return s.Version >= reportsSearchPath && strings.Contains(strings.ToLower(console.Config["track_extra_parameters"]), "search_path")
}
