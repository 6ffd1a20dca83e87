# Apart from CI, because a new advisory should not fail a change that has nothing to do with it.
name: Advisories

on:
  schedule:
    - cron: "17 5 * * *"
  pull_request:
    paths: [Cargo.lock, deny.toml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo xtask lint --advisories
