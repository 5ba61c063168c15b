# Copy to .github/workflows/. It checks the targets in kernels.py on PoCL, in three shards, and is
# red only for what differs from baseline.json. Make that file once, and after each fix, with:
#   padcheck run --target kernels.py --save-baseline baseline.json
name: padcheck
on: [push, pull_request]

env:
  # Where pip finds padcheck: a git URL, a wheel, or a folder in your repository.
  PADCHECK: ./third_party/padcheck

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd oclgrind
      - run: pip install "$PADCHECK"
      - run: padcheck run --device pocl --target kernels.py --baseline baseline.json --shard ${{ matrix.shard }}/3 --json shard-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: |
            shard-*.json
            padcheck-failures/

  report:
    needs: check
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$PADCHECK"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      # Refuses to go on if a shard is missing.
      - run: padcheck report shard-*.json --html report.html --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: |
            report.html
            junit.xml
