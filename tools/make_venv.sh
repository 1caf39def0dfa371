#!/usr/bin/env bash
# Builds tools/venv with aaitk, its extras and the tested versions. PYTHON chooses the interpreter.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python ""; do
    if [[ -z $python ]]; then
        echo "aaitk needs Python 3.11 or later; install it, or name it in PYTHON" >&2
        exit 1
    fi
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
done

echo "Installing aaitk in $PWD/venv. This happens once, and takes a few minutes."
"$python" -m venv venv
venv/bin/python -m pip install --quiet --constraint constraints.txt --editable "..[encoders,english,export,dev]"
cp constraints.txt venv/installed.txt
