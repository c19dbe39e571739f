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
      - name: Fetch both sides' Git LFS files and submodules
        # Only this step has the token: it runs none of the project's code, and stores no
        # credentials. Submodules in other private repositories need a token that can read them.
        env:
          TOKEN: ${{ github.token }}
        run: |
          # shellcheck disable=SC2016  # the helper reads TOKEN when git calls it
          helper='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f'
          export GIT_CONFIG_COUNT=3 \
            GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0='' \
            GIT_CONFIG_KEY_1="credential.$GITHUB_SERVER_URL.helper" GIT_CONFIG_VALUE_1="$helper" \
            GIT_CONFIG_KEY_2="url.$GITHUB_SERVER_URL/.insteadOf" \
            GIT_CONFIG_VALUE_2="git@${GITHUB_SERVER_URL#*://}:"
          git lfs install --skip-repo
          for commit in $(git rev-parse HEAD^1 HEAD); do
            git checkout --quiet --force --detach "$commit"
            git submodule update --init --recursive --force
          done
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
