name: Tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # The folders of tests that need no Linux service. Within them, the markers `linux` and `posix` deselect single tests.
  elsewhere:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        include:
          - { system: macos-15-intel, python: "3.13" } # the newest with the embedding runtime, which the tests need
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      EVERYWHERE: tests/platforms tests/entries tests/undo tests/audit tests/exchange/test_exports.py
      ON_MACOS: ${{ startsWith(matrix.system, 'macos') && 'tests/checks tests/holds tests/share tests/text' || '' }}
      PYTHONUTF8: "1" # for the tests' own files: the commands that they run do not inherit it
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Run the tests
        env:
          PIP_ONLY_BINARY: ":all:"
        run: |
          read -ra folders <<< "$EVERYWHERE $ON_MACOS"
          python scripts/test.py "${folders[@]}"

  package:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: python -m pip install build && python -m build
      - run: "python -m pip install --only-binary=:all: dist/*.whl"
      - run: toldonce demo
        working-directory: ${{ runner.temp }}
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: dist/
