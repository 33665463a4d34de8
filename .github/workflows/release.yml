name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    # The code has never been linked on macOS, which must not hold up the others.
    continue-on-error: ${{ startsWith(matrix.runner, 'macos') }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: scripts/dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: |
            dist/*.tar.gz*
            dist/*.whl

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz* ./*.whl
        env:
          GH_TOKEN: ${{ github.token }}
