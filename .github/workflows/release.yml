# Builds every package on a tag such as v0.1.0, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An old glibc, so that the packages run on every later one.
          - runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - runner: macos-15
          - runner: macos-15-intel
          - runner: windows-2025
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: ${{ matrix.container }}
        run: |
          echo /opt/python/cp312-cp312/bin >> "$GITHUB_PATH"
          echo "MATURIN_PEP517_ARGS=--compatibility manylinux_2_28" >> "$GITHUB_ENV"
          git config --global --add safe.directory "$PWD"

      - name: Build
        run: |
          python -m pip install build
          python packaging/dist.py

      - name: Use the tarball outside the checkout
        run: |
          dist=$PWD/dist
          cd "$(mktemp -d)"
          echo '{}' > package.json
          npm install "$dist"/*.tgz
          node -e "const clock = require('tickline').install(); setTimeout(() => process.exit(0), 3.6e6); clock.runAll(); process.exit(1)"
          npx --no tickline gate --print ruff

      - name: Use the wheel
        if: runner.os != 'Windows'
        timeout-minutes: 5
        run: |
          python -m pip install dist/*.whl
          python -c "
          import time, tickline
          with tickline.virtual():
              time.sleep(3600)"

      - name: Check that the tag is this version
        if: github.ref_type == 'tag'
        run: ls dist/tickline-"${GITHUB_REF_NAME#v}"-*.tgz

      - name: Keep one copy of the source packages
        if: matrix.runner != 'ubuntu-24.04'
        run: rm -f dist/*.crate dist/tickline-*.*.*[0-9].tar.gz

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" -- * ../SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
