# Copy to .github/workflows/. It needs a self-hosted GPU runner with tpagent installed, which keeps the history.
# These actions need version 2.327.1 of the runner, or later.
name: GPU nightly
on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: gpu-nightly
jobs:
  profile:
    runs-on: [self-hosted, gpu]
    steps:
      - uses: actions/checkout@v7
      # Fails on a regression (3), and on a workload that is still inconclusive after its reruns (4).
      - name: Record and compare
        run: tpagent-nightly --branch "$GITHUB_REF_NAME" --commit "$GITHUB_SHA" workloads.conf ~/tpagent-nightly
      - name: Show the diff
        if: always()
        run: cat ~/tpagent-nightly/diff.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: dashboard
          path: ~/tpagent-nightly/dashboard.html
