#!/bin/sh
export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$PWD/tests/support"
exec /usr/bin/python3 -m pytest -q -p no:cacheprovider --tb=short --rootdir=. \
  "--basetemp=$TEST_TMPDIR/pytest" "--junitxml=$XML_OUTPUT_FILE" "$@"
