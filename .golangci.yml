version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - durationcheck
  - errorlint
  - exhaustive
  - gocritic
  - gocyclo
  - intrange
  - misspell
  - modernize
  - nilerr
  - nolintlint
  - predeclared
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/poolbudget/poolbudget]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
