version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    # The direction of imports, outside tests. A pkg is a prefix unless it ends in $.
    depguard:
      rules:
        # `go get` must add one line to a Kubebuilder project's go.mod, so controller-runtime requires all of these.
        library:
          list-mode: strict
          files:
            - "!$test"
            - "!${config-path}/examples/**"
            - "!${config-path}/hack/**"
            - "!${config-path}/internal/test/**"
            - "!${config-path}/reconcile/reconcilelint/**"
          allow:
            - $gostd
            - github.com/evanphx/json-patch/v5
            - github.com/go-logr/logr
            - github.com/google/go-cmp/
            - github.com/prometheus/client_golang/
            - github.com/reconcilekit/reconcilekit/
            - golang.org/x/sync/
            - k8s.io/api/
            - k8s.io/apiextensions-apiserver/
            - k8s.io/apimachinery/
            - k8s.io/client-go/
            - k8s.io/utils/
            - sigs.k8s.io/controller-runtime
            - sigs.k8s.io/structured-merge-diff/v6/
            - sigs.k8s.io/yaml
          deny:
            - { pkg: github.com/reconcilekit/reconcilekit/examples, desc: the library does not depend on its examples }
            - { pkg: github.com/reconcilekit/reconcilekit/hack, desc: the library does not depend on its tools }
            - { pkg: github.com/reconcilekit/reconcilekit/internal/test, desc: scaffolding is for tests }
        building-blocks:
          list-mode: lax
          files:
            - "${config-path}/{backoff,conditions,finalizer,predicates}/**"
            - "!$test"
          deny:
            - { pkg: github.com/reconcilekit/reconcilekit/ownership, desc: ownership builds on this package }
            - { pkg: github.com/reconcilekit/reconcilekit/reconcile, desc: reconcile builds on this package }
        ownership:
          list-mode: lax
          files: ["${config-path}/ownership/**", "!$test"]
          deny:
            - { pkg: github.com/reconcilekit/reconcilekit/reconcile, desc: take the error classes from internal/outcome }
        leaves:
          list-mode: lax
          files: ["${config-path}/{ownership,reconcile}/internal/**", "!$test"]
          deny:
            - { pkg: github.com/reconcilekit/reconcilekit/ownership$, desc: a leaf knows nothing of the package that uses it }
            - { pkg: github.com/reconcilekit/reconcilekit/reconcile$, desc: a leaf knows nothing of the package that uses it }
        decisions:
          list-mode: lax
          files:
            - "${config-path}/ownership/internal/plan/**"
            - "${config-path}/reconcile/internal/schedule/**"
            - "!$test"
          deny:
            - { pkg: github.com/reconcilekit/reconcilekit/internal/live, desc: a decision takes values and sends nothing }
            - { pkg: k8s.io/client-go, desc: a decision takes values and sends nothing }
            - { pkg: sigs.k8s.io/controller-runtime, desc: a decision takes values and sends nothing }
        shared:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/test/**", "!$test"]
          allow:
            - github.com/reconcilekit/reconcilekit/internal/
          deny:
            - { pkg: github.com/reconcilekit/reconcilekit/, desc: the library's packages build on this one }
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
