# A tag such as bmh-ownerref-v0.2.0 releases that controller. See docs/contributing/releasing.md.
name: Release

on:
  push:
    tags: ["*-v[0-9]*"]

permissions:
  contents: write
  packages: write

jobs:
  plugin:
    if: startsWith(github.ref_name, 'ownerref-migrator-')
    uses: ./.github/workflows/plugin.yaml

  release:
    needs: plugin
    if: ${{ !failure() && !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the toolchains
        run: |
          rustup toolchain install && rustup target add aarch64-unknown-linux-gnu
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu
      - uses: actions/download-artifact@v4
        if: needs.plugin.result == 'success'
        with:
          path: target/binaries
      - uses: sigstore/cosign-installer@v3
        with:
          cosign-release: v2.6.0
      - name: Build, push and sign
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          CHARTS: ${{ vars.CHARTS }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ vars.REGISTRY_USER && secrets.REGISTRY_PASSWORD || github.token }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
          cargo xtask release --tag "$GITHUB_REF_NAME" --push "$REGISTRY" \
            ${CHARTS:+--charts "$CHARTS"} --binaries target/binaries \
            --download-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" \
            ${COSIGN_KEY:+--key env://COSIGN_KEY}
      - name: Attach the files to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" dist/*/* --clobber
