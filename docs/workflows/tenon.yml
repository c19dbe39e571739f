# Times each pull request against its base, and fails if it is slower or breaks a guard.
# Copy it to .github/workflows/, in a repository with a tenon.toml.
name: Speed

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: speed-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge of the pull request, and its parents
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Tenon
        # Name your wheel of Tenon in this file, with whatever the suite's build command needs.
        run: pip install --requirement requirements.txt
      - name: Compare with the base
        run: >-
          tenon track compare HEAD^1 HEAD --json
          --markdown "$RUNNER_TEMP/summary.md" > "$RUNNER_TEMP/comparison.json"
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/summary.md" ]; then
            tee -a "$GITHUB_STEP_SUMMARY" < "$RUNNER_TEMP/summary.md"
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tenon-comparison
          path: ${{ runner.temp }}/comparison.json
