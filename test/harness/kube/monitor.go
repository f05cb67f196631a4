package kube

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/poolbudget/poolbudget/test/harness/pgtest"
)

// MonitorHBA makes a server ask the operator's role for its password.
const MonitorHBA = "host all monitor all scram-sha-256"

// ConnectionSpec is the line of a budget's spec that leads to the Secret of Monitor.
const ConnectionSpec = "\nconnection: {secretRef: {namespace: $SCOPE, name: monitor}}\n"

// RoleLimitsSpec is ConnectionSpec, and a line that lets the scope's pools have these roles limited.
func RoleLimitsSpec(roles ...string) string {
	var entries []string
	for _, role := range roles {
		entries = append(entries, "{name: "+role+", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $SCOPE}}}")
	}
	return ConnectionSpec + "roleLimits: {roles: [" + strings.Join(entries, ", ") + "]}\n"
}

// Monitor makes the operator's role on a server, with the ADMIN option on these
// roles, and its Secret. It needs a DatabaseScope, and returns the password.
func (s *Scope) Monitor(db *pgtest.Postgres, limited ...string) string {
	s.T.Helper()
	db.Exec("CREATE ROLE monitor LOGIN CREATEROLE IN ROLE pg_monitor")
	for _, role := range limited {
		db.Exec("GRANT " + role + " TO monitor WITH ADMIN TRUE, INHERIT FALSE, SET FALSE")
	}
	return s.RotateMonitor(db)
}

// RotateMonitor gives that role a new password, on the server and in the Secret.
func (s *Scope) RotateMonitor(db *pgtest.Postgres) string {
	s.T.Helper()
	password := rand.Text()
	db.Exec("ALTER ROLE monitor PASSWORD '" + password + "'")
	s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: monitor}, stringData: {uri: %q}}", db.URL("monitor")+"&password="+password))
	return password
}
