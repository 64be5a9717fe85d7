module github.com/reconcilekit/reconcilekit/reconcile/reconcilelint

go 1.25.0

require (
	github.com/gobuffalo/flect v1.0.3
	github.com/golangci/plugin-module-register v0.1.2
	github.com/stretchr/testify v1.11.1
	go.yaml.in/yaml/v3 v3.0.4
	golang.org/x/mod v0.37.0
	golang.org/x/tools v0.47.0
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	golang.org/x/sync v0.21.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
