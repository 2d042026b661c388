name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    # scripts/setup installs Debian's packages, as root.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Add what the image lacks
        run: |
          apt-get update
          apt-get install --yes python3-venv
          rustup component add clippy rustfmt
          rustup target add wasm32-unknown-unknown
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
