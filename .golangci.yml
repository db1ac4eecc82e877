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
        # Within the engine, each package may import only those that it names.
        plan:
          files: ["${base-path}/agent/internal/plan/**", "!$test"]
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        results:
          files: ["${base-path}/agent/internal/results/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/plan
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        gate:
          files: ["${base-path}/agent/internal/gate/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/plan
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        steps:
          files: ["${base-path}/agent/internal/steps/**", "!$test"]
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        targets:
          files: ["${base-path}/agent/internal/targets/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/plan
            - github.com/muster/muster/agent/internal/steps
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        redact:
          files: ["${base-path}/agent/internal/redact/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/results
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        progress:
          files: ["${base-path}/agent/internal/progress/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/gate
            - github.com/muster/muster/agent/internal/plan
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        journal:
          files: ["${base-path}/agent/internal/journal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/gate
            - github.com/muster/muster/agent/internal/plan
            - github.com/muster/muster/agent/internal/results
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        hosts:
          files: ["${base-path}/agent/internal/hosts/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/gate
            - github.com/muster/muster/agent/internal/plan
            - github.com/muster/muster/agent/internal/steps
            - github.com/muster/muster/agent/internal/targets
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        health:
          files: ["${base-path}/agent/internal/health/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/journal
            - github.com/muster/muster/agent/internal/plan
            - github.com/muster/muster/agent/internal/progress
            - github.com/muster/muster/agent/internal/targets
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        run:
          files: ["${base-path}/agent/internal/run/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/gate
            - github.com/muster/muster/agent/internal/health
            - github.com/muster/muster/agent/internal/journal
            - github.com/muster/muster/agent/internal/plan
            - github.com/muster/muster/agent/internal/progress
            - github.com/muster/muster/agent/internal/redact
            - github.com/muster/muster/agent/internal/results
            - github.com/muster/muster/agent/internal/steps
            - github.com/muster/muster/agent/internal/targets
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        daemon:
          files: ["${base-path}/agent/internal/daemon/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/muster/muster/agent/internal/gate
            - github.com/muster/muster/agent/internal/health
            - github.com/muster/muster/agent/internal/journal
            - github.com/muster/muster/agent/internal/plan
            - github.com/muster/muster/agent/internal/progress
            - github.com/muster/muster/agent/internal/reconcile
          deny: [{ pkg: github.com/muster/muster/agent/internal, desc: see the layers in docs/architecture.md }]
        pure:
          files: ["${base-path}/agent/internal/{plan,gate,targets,results,redact}/**", "!$test"]
          deny:
            - { pkg: os, desc: decisions do no I/O }
            - { pkg: net, desc: decisions do no I/O }
        connections:
          files: ["${base-path}/{agent,cmd}/**", "!${base-path}/agent/internal/hosts/**", "!$test"]
          deny:
            - { pkg: github.com/muster/muster/provision/ssh, desc: only agent/internal/hosts knows how a machine is reached }
            - { pkg: github.com/muster/muster/provision/local, desc: only agent/internal/hosts knows how a machine is reached }
        shared:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - { pkg: github.com/muster/muster/agent, desc: what every tree shares is below them }
            - { pkg: github.com/muster/muster/provision, desc: what every tree shares is below them }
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
