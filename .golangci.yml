version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gochecknoinits, misspell, nilerr, unconvert]
  settings:
    misspell:
      locale: ""
    depguard:
      # Imports run cmd -> agent -> provision, templates -> inventory.
      rules:
        inventory:
          files: ["${base-path}/inventory/**", "!$test"]
          deny:
            - { pkg: github.com/muster/muster/agent, desc: inventory is the lowest layer }
            - { pkg: github.com/muster/muster/provision, desc: inventory is the lowest layer }
            - { pkg: github.com/muster/muster/templates, desc: presets come from the caller }
        model:
          files: ["${base-path}/inventory/*.go", "!$test"]
          deny:
            - { pkg: os, desc: the model does no I/O }
            - { pkg: net/http, desc: the model does no I/O }
            - { pkg: github.com/muster/muster, desc: the model depends on nothing of muster's }
        provision:
          files: ["${base-path}/provision/**", "!$test"]
          deny:
            - { pkg: github.com/muster/muster/agent, desc: agent is above provision }
            - { pkg: github.com/muster/muster/templates, desc: provision and templates are peers }
        templates:
          files: ["${base-path}/templates/**", "!$test"]
          deny:
            - { pkg: github.com/muster/muster/agent, desc: agent is above templates }
            - { pkg: github.com/muster/muster/provision, desc: provision and templates are peers }
        product:
          files: ["!${base-path}/test/**", "!$test"]
          deny:
            - { pkg: github.com/muster/muster/test, desc: the lab is for tests }
            - { pkg: k8s.io/client-go/kubernetes, desc: the typed clientset slows every start }
  exclusions:
    presets: [std-error-handling]
    rules:
      # Exported plumbing is deprecated for other programs, and muster still calls it.
      - linters: [staticcheck]
        text: "SA1019: .* is deprecated: This is for muster's own use"
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
