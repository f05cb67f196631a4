// Package integration tests the operator's binary against a real API server and controller manager.
package integration

import (
	"log"
	"testing"

	"github.com/poolbudget/poolbudget/test/harness/controlplane"
)

// cluster is shared by all tests. Each takes a Scope of its own and runs in
// parallel, unless it stops a replica, which it must then start again.
var cluster *controlplane.ControlPlane

func TestMain(m *testing.M) {
	var err error
	if cluster, err = controlplane.Start(controlplane.Options{Replicas: 2}); err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()
	m.Run()
}
