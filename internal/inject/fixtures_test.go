package inject_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/poolbudget/poolbudget/api/v1alpha1"
	"github.com/poolbudget/poolbudget/internal/inject"
	"github.com/poolbudget/poolbudget/internal/inject/injecttest"
	"github.com/poolbudget/poolbudget/internal/poolspec"
)

var sources = injecttest.Sources{
	Annotations: injecttest.Sizes(7, 3),
	Secrets: map[string]map[string]string{
		"db":  {"bare": "postgres://db/shop", "query": "postgres://u:p$$(X)@db/shop?sslmode=require", "name": "shop"},
		"all": {"DATABASE_URL": "postgres://db/all", "DB_POOL": "99"},
	},
}

// container builds one from "NAME=literal", "NAME<key" for a key of the Secret
// db, and "PREFIX*" for all of the Secret all.
func container(name string, entries ...string) corev1.Container {
	c := corev1.Container{Name: name}
	for _, entry := range entries {
		if name, value, found := strings.Cut(entry, "="); found {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
		} else if name, key, found := strings.Cut(entry, "<"); found {
			selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "db"}, Key: key}
			c.Env = append(c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}})
		} else {
			secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "all"}}
			c.EnvFrom = append(c.EnvFrom, corev1.EnvFromSource{Prefix: strings.TrimSuffix(entry, "*"), SecretRef: secret})
		}
	}
	return c
}

func parse(t rapid.TB, annotation string) []poolspec.Pool {
	t.Helper()
	pools, err := poolspec.ParsePools(annotation)
	if err != nil {
		t.Fatal(err)
	}
	return pools
}

func targets(t rapid.TB, annotation string, timeouts *v1alpha1.Timeouts) []inject.Target {
	t.Helper()
	pools := parse(t, annotation)
	if err := inject.CheckPools(pools); err != nil {
		t.Fatal(err)
	}
	all := make([]inject.Target, len(pools))
	for i, pool := range pools {
		all[i] = inject.Target{Index: i, Pool: pool, Timeouts: timeouts}
	}
	return all
}

func duration(d time.Duration) *v1alpha1.Duration { return &v1alpha1.Duration{Duration: d} }

var usualTimeouts = &v1alpha1.Timeouts{
	Acquire: duration(2 * time.Second), Request: duration(30 * time.Second),
	NetworkIdle: duration(15 * time.Minute), LeakDetection: duration(20 * time.Second),
}

// seen is what the program sees, without the operator's own variables.
func seen(c corev1.Container) map[string]string {
	resolved := injecttest.Resolve(&c, sources)
	maps.DeleteFunc(resolved, func(name, _ string) bool { return strings.HasPrefix(name, "POOLBUDGET_") })
	return resolved
}

func lines(variables map[string]string) []string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		all = append(all, name+"="+variables[name])
	}
	return all
}

func hasDuplicates(env []corev1.EnvVar) bool {
	names := map[string]bool{}
	for _, v := range env {
		names[v.Name] = true
	}
	return len(names) < len(env)
}
