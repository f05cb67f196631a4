package pooler

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/pgbouncer"
	"github.com/poolbudget/poolbudget/internal/snapshot"
	"github.com/poolbudget/poolbudget/internal/workload"
)

func TestTheFileIsWrittenForTheOldestVersionThatMayReadIt(t *testing.T) {
	// Versions are minor numbers, and 0 is a pod that has not been read or a file that does not exist.
	for name, test := range map[string]struct {
		file, pod   int
		terminating bool
		want        int
	}{
		"the first file":                    {want: 24},
		"an older pod":                      {file: 24, pod: 23, want: 23},
		"a newer pod":                       {file: 24, pod: 25, want: 24},
		"a pod that may still be the older": {file: 23, want: 23},
		"an upgraded pod":                   {file: 23, pod: 24, want: 24},
		"an older pod that never restarts":  {file: 23, pod: 23, terminating: true, want: 24},
	} {
		t.Run(name, func(t *testing.T) {
			pod, seen, file := &workload.Pod{UID: "pod"}, findings{}, pgbouncer.File{}
			if test.terminating {
				pod.Deadline = time.Now()
			}
			if test.pod > 0 {
				seen.last = &pgbouncer.PodSnapshot{Snapshot: pgbouncer.Snapshot{Version: pgbouncer.Version{Major: 1, Minor: test.pod}}}
			}
			if test.file > 0 {
				file = file.Next(pgbouncer.Version{Major: 1, Minor: test.file}, nil)
			}
			v := &view{pooler: &v1alpha1.Pooler{Version: "1.24"}, pods: []livePod{{PodUsage: snapshot.PodUsage{Pod: pod}, findings: seen}}}
			if got := v.oldestVersion(file); got.Minor != test.want {
				t.Fatalf("got %s, want 1.%d", got, test.want)
			}
		})
	}
}
