// Package e2e tests the installed chart on a real node, with real pods and real PostgreSQL.
package e2e

import (
	"log"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness/node"
)

// cluster is shared by all tests. Each takes a Scope and a PostgreSQL of its own and
// runs in parallel, unless it disturbs the operator, which it must then restore.
var cluster *node.Node

func TestMain(m *testing.M) {
	var err error
	if cluster, err = node.Connect(); err != nil {
		log.Fatal(err)
	}
	if err := cluster.InstallChart(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
