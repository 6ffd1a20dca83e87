# Builds `kubectl ownerrefs` and the migrator for macOS and Windows, and tries the plugin on a dump.
name: Plugin

on: workflow_call

permissions:
  contents: read

jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: macos-latest, target: aarch64-apple-darwin, native: true }
          - { runner: macos-latest, target: x86_64-apple-darwin, native: false }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc, native: true }
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install && rustup target add "$TARGET"
      - run: cargo build --release --locked --target "$TARGET" --bin kubectl-ownerrefs --bin ownerref-migrator
      - name: Ask what a delete would do
        if: matrix.native
        run: |
          "target/$TARGET/release/kubectl-ownerrefs" tree configmap/owner -n shop \
            --from .github/plugin-dump.yaml > tree.txt || test $? = 1
          grep ConfigMap/child tree.txt
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          if-no-files-found: error
          path: |
            target/${{ matrix.target }}/release/kubectl-ownerrefs
            target/${{ matrix.target }}/release/kubectl-ownerrefs.exe
            target/${{ matrix.target }}/release/ownerref-migrator
            target/${{ matrix.target }}/release/ownerref-migrator.exe
