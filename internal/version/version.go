// Package version holds the version that the build stamps into every program.
package version

// Version is set with -ldflags by the Makefile.
var Version = "dev"
