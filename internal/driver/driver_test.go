package driver

import (
	"testing"
	"time"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
)

func TestEveryEntryIsSizedOneWay(t *testing.T) {
	for _, d := range All() {
		if _, sized := d.Setting(Size); sized == (d.Manual != nil) || sized && d.Settings[0].Purpose != Size {
			t.Errorf("%s needs either settings that start with the size, or Manual", d.Name)
		}
		for _, s := range d.Settings {
			if s.Purpose >= Acquire && s.Unit == (Unit{}) {
				t.Errorf("%s gives %s no unit", d.Name, s.Key)
			}
		}
		if d.Prepares && d.DisablePrepared == "" {
			t.Errorf("%s prepares statements, and does not say how to stop that", d.Name)
		}
		for _, word := range append([]string{d.Name}, d.Synonyms...) {
			if got := Closest(word); got != d.Name {
				t.Errorf("%q leads to %q, want %s", word, got, d.Name)
			}
		}
	}
}

func TestSmallestSize(t *testing.T) {
	for name, want := range map[string]int{"": 1, "unknown": 1, "hikari": 1, "keycloak": 4, "grafana": 2} {
		if got := SmallestSize(name); got != want {
			t.Errorf("%q: got %d, want %d", name, got, want)
		}
	}
}

func TestEffectiveTimeouts(t *testing.T) {
	timeouts := func(acquire, networkIdle time.Duration) *v1alpha1.Timeouts {
		return &v1alpha1.Timeouts{Acquire: &v1alpha1.Duration{Duration: acquire}, NetworkIdle: &v1alpha1.Duration{Duration: networkIdle}}
	}
	for _, c := range []struct {
		driver            string
		timeouts          *v1alpha1.Timeouts
		acquire, lifetime time.Duration
	}{
		{"hikari", nil, 30 * time.Second, 30 * time.Minute},
		{"hikari", timeouts(2*time.Second, 15*time.Minute), 2 * time.Second, 10 * time.Minute},
		{"hikari", timeouts(time.Millisecond, time.Second), 250 * time.Millisecond, 30 * time.Second},
		{"postgrest", timeouts(300*time.Millisecond, 24*time.Hour), time.Second, 30 * time.Minute},
		{"npgsql", timeouts(time.Hour, 100*time.Second), 1024 * time.Second, 66 * time.Second},
		{"pgxpool", timeouts(2*time.Second, 15*time.Minute), 0, 10 * time.Minute},
		{"rails", timeouts(2*time.Second, 15*time.Minute), 5 * time.Second, 0},
	} {
		d, _ := Lookup(c.driver)
		if acquire, lifetime := d.Effective(Acquire, c.timeouts), d.Effective(Lifetime, c.timeouts); acquire != c.acquire || lifetime != c.lifetime {
			t.Errorf("%s: got %s and %s, want %s and %s", c.driver, acquire, lifetime, c.acquire, c.lifetime)
		}
	}
}
