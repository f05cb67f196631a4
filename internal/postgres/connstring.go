package postgres

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxConnStringBytes = 16 << 10

// settings are a connection string's keywords and values.
//
// The string is split here, because pgx's parser opens the files that it names
// and quotes parts of it in errors. No error below quotes any part: a mistyped
// password can end up in any of them.
type settings map[string]string

// choices are the keywords that take one of a few values. The first is the default.
var choices = map[string][]string{
	"sslmode":              {"prefer", "disable", "allow", "require", "verify-ca", "verify-full"},
	"sslnegotiation":       {"postgres", "direct"},
	"channel_binding":      {"prefer", "disable", "require"},
	"target_session_attrs": {"any", "read-write", "read-only", "primary", "standby", "prefer-standby"},
}

var (
	textKeywords = []string{"host", "port", "user", "password", "dbname", "require_auth"}
	// The operator sets these itself.
	ignoredKeywords = []string{"application_name", "connect_timeout"}
	fileKeywords    = []string{"sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir", "sslkeylogfile", "passfile", "service", "servicefile"}

	keywordPair = regexp.MustCompile(`(?s)^(\w+)\s*=(\s*)(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*))(?:\s+|$)`)
	escapedChar = regexp.MustCompile(`(?s)\\(.)`)
	hostName    = regexp.MustCompile(`^\w[\w.-]*$`)

	errMalformed = errors.New("it is neither a postgres:// URI nor keyword=value pairs; in a URI, percent-encode any of @ / ? # % and spaces in the password")
)

func parseSettings(text string) (settings, error) {
	if len(text) > maxConnStringBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxConnStringBytes)
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	split := splitKeywords
	if scheme, _, _ := strings.Cut(strings.ToLower(text), "://"); scheme == "postgres" || scheme == "postgresql" {
		split = splitURI
	}
	s, err := split(text)
	if err != nil {
		return nil, err
	}
	// This value names no file, and the system's roots are the default anyway.
	if s["sslrootcert"] == "system" {
		delete(s, "sslrootcert")
		s["sslmode"] = "verify-full"
	}
	if err := s.checkKeywords(); err != nil {
		return nil, err
	}
	return s, s.checkAddress()
}

func splitKeywords(text string) (settings, error) {
	s := settings{}
	for text != "" {
		pair := keywordPair.FindStringSubmatch(text)
		// In "dbname= password=x", libpq would take the password for the database's name.
		if pair == nil || (pair[2] != "" && strings.Contains(pair[4], "=")) {
			return nil, errMalformed
		}
		s[pair[1]] = escapedChar.ReplaceAllString(pair[3]+pair[4], "$1")
		text = text[len(pair[0]):]
	}
	return s, nil
}

func splitURI(text string) (settings, error) {
	uri, err := url.Parse(text)
	// An @ in the path is the end of a password with a slash in it.
	if err != nil || strings.Contains(text, "#") || strings.Contains(uri.Path, "@") {
		return nil, errMalformed
	}
	query, err := url.ParseQuery(strings.ReplaceAll(uri.RawQuery, "+", "%2B"))
	if err != nil {
		return nil, errMalformed
	}
	var hosts, ports []string
	for address := range strings.SplitSeq(uri.Host, ",") {
		one := url.URL{Host: address}
		hosts, ports = append(hosts, one.Hostname()), append(ports, one.Port())
	}
	password, _ := uri.User.Password()
	s := settings{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","),
		"user": uri.User.Username(), "password": password, "dbname": strings.TrimPrefix(uri.Path, "/"),
	}
	for keyword, values := range query {
		s[keyword] = values[len(values)-1]
	}
	return s, nil
}

func (s settings) checkKeywords() error {
	for _, keyword := range fileKeywords {
		if _, set := s[keyword]; set {
			return fmt.Errorf("%s names a file, and the operator reads none; remove it, and put certificates in the Secret's keys %s, %s and %s",
				keyword, CAKey, CertificateKey, PrivateKeyKey)
		}
	}
	for keyword := range s {
		if choices[keyword] == nil && !slices.Contains(textKeywords, keyword) && !slices.Contains(ignoredKeywords, keyword) {
			return fmt.Errorf("it has a keyword other than %s", strings.Join(slices.Concat(textKeywords, choiceKeywords(), ignoredKeywords), ", "))
		}
	}
	for _, keyword := range choiceKeywords() {
		if s[keyword] == "" {
			s[keyword] = choices[keyword][0]
		}
		if !slices.Contains(choices[keyword], s[keyword]) {
			return fmt.Errorf("%s must be one of %s", keyword, strings.Join(choices[keyword], ", "))
		}
	}
	return nil
}

func choiceKeywords() []string { return slices.Sorted(maps.Keys(choices)) }

func (s settings) checkAddress() error {
	if s["host"] == "" || s["user"] == "" {
		return errors.New("it must name a host and a user")
	}
	for host := range strings.SplitSeq(s["host"], ",") {
		if !hostName.MatchString(host) && net.ParseIP(host) == nil {
			return errors.New("host must be a DNS name or an IP address; Unix sockets are not used")
		}
	}
	for port := range strings.SplitSeq(s["port"], ",") {
		if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
			return errors.New("port must be a number from 1 to 65535")
		}
	}
	return nil
}

// canonical spells out every keyword, so that pgx takes nothing from the
// environment or the home directory.
func (s settings) canonical() string {
	var text strings.Builder
	text.WriteString("passfile='' sslrootcert='' sslcert='' sslkey='' sslpassword='' sslsni=1 sslcertmode=allow " +
		"connect_timeout=0 min_protocol_version='' max_protocol_version=''")
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for _, keyword := range slices.Concat(textKeywords, choiceKeywords()) {
		fmt.Fprintf(&text, " %s='%s'", keyword, quote.Replace(s[keyword]))
	}
	return text.String()
}
