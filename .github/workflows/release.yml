# Builds and tests the wheels, the source distribution and the crates. For a version tag, it publishes them.
#
# Both registries must list this workflow, in the environment `release`, as a trusted publisher. crates.io allows that only
# for a crate that exists, so give that environment the secret CARGO_REGISTRY_TOKEN for a crate's first release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    name: Wheel for ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # One abi3 wheel serves this version of Python and every later one.
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Test the library and the command
        run: cargo test --release --locked --workspace --exclude nearkin-python
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out dist
      - name: Test the installed wheel
        shell: bash
        run: |
          python -m pip install "$(echo dist/*.whl)[test]"
          nearkin fit examples/penguins.csv --target species -o "$RUNNER_TEMP/penguins.nk"
          python -m pytest python/tests --ignore-glob '*/test_dask*.py'
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.target }}
          path: dist

  sdist:
    name: Source distribution
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid --package nearkin | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: scripts/check-install
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Test the source distribution that is uploaded
        run: |
          python3 -m venv "$RUNNER_TEMP/sdist"
          "$RUNNER_TEMP/sdist/bin/pip" install dist/*.tar.gz
          "$RUNNER_TEMP/sdist/bin/nearkin" fit examples/penguins.csv --target species -o "$RUNNER_TEMP/penguins.nk"
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist

  package:
    name: Crates, built from their packages
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: cargo publish --dry-run --locked --workspace --exclude nearkin-python

  pypi:
    name: Publish to PyPI
    if: github.ref_type == 'tag'
    needs: [wheel, sdist, package]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true

  crates:
    name: Publish to crates.io
    if: github.ref_type == 'tag'
    needs: [wheel, sdist, package]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
    env:
      HAS_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: rust-lang/crates-io-auth-action@v1
        id: trusted
        if: env.HAS_TOKEN != 'true'
      - run: scripts/publish-crates
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN || steps.trusted.outputs.token }}

  release:
    name: Draft release
    needs: [pypi, crates]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
