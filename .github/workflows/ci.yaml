name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The targets of .ci/run, grouped by the compilation that they share, and test-plugin, which is too slow for it.
        targets:
          - test test-long reconcilelint apidiff
          - test-newest test-oldest golangci-lint
          - demo verify check-alerts actionlint
          - test-adoption
          - test-plugin
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26.x"
          # One key would serve jobs that compile different things.
          cache: false
      # With micromamba the targets download the Kubernetes servers, where they would otherwise compile them.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make --keep-going ${{ matrix.targets }}
