# Shows on each pull request what it would do to production, and builds the dbt docs after a merge.
#
# It reads these variables of the repository:
#   HEADRACE_PACKAGE       what pip installs, such as git+https://example.com/headrace.git@COMMIT
#   AWS_ROLE, AWS_REGION   a role that may read production's landing, lake and ledger
#   GCP_IDENTITY_PROVIDER  a provider whose identity may read production's datasets and create its own
name: headrace

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: headrace-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  HEADRACE_PACKAGE: ${{ vars.HEADRACE_PACKAGE }}

jobs:
  changes:
    # A pull request from a fork gets no access to production.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    env:
      HEADRACE_ENV: prod
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # If your dbt project has packages, add `dbt deps` in its folder after this, in both jobs.
      - name: Install
        run: pip install "${HEADRACE_PACKAGE:?set this variable of the repository}"
      - if: vars.AWS_ROLE
        uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - if: vars.GCP_IDENTITY_PROVIDER
        uses: google-github-actions/auth@v2
        with:
          workload_identity_provider: ${{ vars.GCP_IDENTITY_PROVIDER }}
      - name: Parse
        run: mkdir -p landing && headrace parse
      # `diff` runs the unit tests and the data tests of what has changed, and fails if one does.
      - name: Plan, test and diff
        run: |
          {
            printf '### What the next run would do\n\n'
            headrace plan --format markdown
            printf '\n### How the tables would differ\n\n'
            headrace diff --format markdown
          } | tee changes.md
      - name: Post
        if: ${{ !cancelled() && hashFiles('changes.md') }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        # A comment holds 65,536 characters, so a longer text is cut after a whole line.
        run: |
          cat changes.md >> "$GITHUB_STEP_SUMMARY"
          awk '(size += length + 1) > 60000 { print "\nThe rest is in the summary of this job."; exit } 1' changes.md > comment.md
          gh pr comment "$PULL_REQUEST" --body-file comment.md --edit-last --create-if-none

  docs:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "${HEADRACE_PACKAGE:?set this variable of the repository}"
      - name: Build the docs
        run: headrace docs --output site/index.html
      - uses: actions/upload-artifact@v4
        with:
          name: dbt-docs
          path: site
