name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", script: .ci/run }
          - { python: "3.14", script: .ci/run }
          - { python: "3.11", script: ".ci/installs cuda13,cluster cuda12" }
          - { python: "3.11", script: .ci/minimums }
          - { python: "3.15", script: .ci/installs cluster } # CuPy has no build for it
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.script }}
