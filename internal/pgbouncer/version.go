// Package pgbouncer knows PgBouncer's versions, writes its [users] file and
// talks to its admin console.
package pgbouncer

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Version is a PgBouncer release series. The patch number is left out: it adds
// no setting, and some builds report it wrongly.
type Version struct{ Major, Minor int }

// The first versions that have what the [users] file can use.
var (
	// SinceUserLimits has pool_size for a user, and one limit over all its databases.
	SinceUserLimits         = Version{1, 23}
	sinceUserTimeouts       = Version{1, 24}
	sinceQuotedNames        = Version{1, 25}
	sinceTransactionTimeout = Version{1, 25}
	// Earlier versions replace every server connection on each RELOAD.
	sinceQuietReload = Version{1, 24}
)

var versionPattern = regexp.MustCompile(`^(?:PgBouncer )?([0-9]{1,3})\.([0-9]{1,3})(?:[^0-9]|$)`)

// ParseVersion reads "1.24", "1.24.1" or the console's "PgBouncer 1.24.1".
func ParseVersion(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf(`%.40q is not a PgBouncer version such as "1.24"`, text)
	}
	// The pattern admits only short runs of digits.
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	return Version{major, minor}, nil
}

// AtLeast reports whether v is other or newer.
func (v Version) AtLeast(other Version) bool {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor)) >= 0
}

// Min returns the older of the two.
func (v Version) Min(other Version) Version {
	if v.AtLeast(other) {
		return other
	}
	return v
}

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }
