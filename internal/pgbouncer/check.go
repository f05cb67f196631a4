package pgbouncer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

// maxRoleBytes is where PostgreSQL cuts a name.
const maxRoleBytes = 63

var bareName = regexp.MustCompile(`^[A-Za-z0-9_.*-]+$`)

// CheckPooler reports the first thing in a pooler's declaration that its version
// of PgBouncer cannot carry out. The error names the pooler and the field.
func CheckPooler(pooler v1alpha1.Pooler) error {
	if err := checkPooler(pooler); err != nil {
		return fmt.Errorf("pooler %q: %w", pooler.Name, err)
	}
	return nil
}

func checkPooler(pooler v1alpha1.Pooler) error {
	for _, user := range pooler.Users {
		if err := checkRole(user.Name); err != nil {
			return fmt.Errorf("users: the name %.80q %w", user.Name, err)
		}
	}
	if pooler.ConfigMap == "" && pooler.Version == "" {
		return nil
	}
	version, err := ParseVersion(pooler.Version)
	if err != nil {
		return fmt.Errorf("version: %w", err)
	}
	if pooler.ConfigMap == "" {
		return nil
	}
	if problems := validation.IsDNS1123Subdomain(pooler.ConfigMap); len(problems) > 0 {
		return fmt.Errorf("configMap: %q is not a ConfigMap's name: %s", pooler.ConfigMap, problems[0])
	}
	if !version.AtLeast(SinceUserLimits) {
		return fmt.Errorf("version: PgBouncer %s has no pool_size for a user, so configMap needs %s or later. "+
			"Upgrade it, or leave configMap out and give each user its fixed size", version, SinceUserLimits)
	}
	for _, user := range pooler.Users {
		if _, err := spell(user.Name, version); err != nil {
			return fmt.Errorf("users: the name %q %w", user.Name, err)
		}
		for _, option := range limitOf(user).options() {
			if option.value > 0 && !version.AtLeast(option.since) {
				return fmt.Errorf("users: %s of %q needs PgBouncer %s or later, and version is %s", option.field, user.Name, option.since, version)
			}
		}
	}
	return nil
}

// checkRole refuses the names that are wrong under every version.
func checkRole(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxRoleBytes:
		return fmt.Errorf("has %d bytes, and a PostgreSQL role has at most %d", len(name), maxRoleBytes)
	case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("holds a line break or another character that cannot be printed")
	case strings.Contains(strings.ToLower(name), "%include"):
		return errors.New("holds %include, which is a directive in PgBouncer's ini file")
	case name == revisionUser:
		return errors.New("is taken: the [users] file keeps its revision under it")
	}
	return nil
}

// spell returns the name as the key of a [users] line.
func spell(name string, version Version) (string, error) {
	if err := checkRole(name); err != nil {
		return "", err
	}
	switch {
	case bareName.MatchString(name):
		return name, nil
	case strings.Contains(name, "'"):
		return "", errors.New("holds a single quote, which no PgBouncer can read in [users]")
	case !version.AtLeast(sinceQuotedNames):
		return "", fmt.Errorf("cannot be written for PgBouncer %s, which reads only letters, digits and _ . - * in [users]; "+
			"other names need %s or later", version, sinceQuotedNames)
	}
	return "'" + name + "'", nil
}
