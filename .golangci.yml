version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - predeclared
    - revive
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      ignore-rules: [misspelt]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # These functions are the bodies of subtests, and a failure should point into them.
      - path: live/.*_test\.go
        linters: [thelper]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kubematch/kubematch]
