name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
jobs:
  test:
    runs-on: ubuntu-latest
    # The formatter's and linter's versions, the arm64 packages and the oldest glibc are Debian 12's.
    # The Slurm and package tests make namespaces and mounts, which takes privileges.
    container:
      image: debian:12
      options: --privileged --init
    # Enough for a run with empty caches.
    timeout-minutes: 90
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl bzip2 git zstd
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Keep the tools
        uses: actions/cache@v6
        with:
          path: |
            ~/.cache/tpagent/*
            !~/.cache/tpagent/results
          key: tools-${{ hashFiles('tests/requirements.txt', 'tests/environment.sh', 'pyproject.toml') }}
      - name: Keep what was compiled and checked
        uses: actions/cache@v6
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/tpagent/results
          key: results-${{ github.sha }}
          restore-keys: results-
      - run: .ci/run
