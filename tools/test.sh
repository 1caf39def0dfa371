#!/usr/bin/env bash
# Sets up the environment, then runs the linters, the type checker and the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=/dev/null
source tools/activate.sh
if [[ $(command -v aaitk) -ef tools/venv/bin/aaitk ]] && ! cmp -s tools/constraints.txt tools/venv/installed-dev.txt; then
    bash tools/make_venv.sh dev
fi
for tool in ruff mypy lint-imports pytest; do
    if ! command -v "$tool" >/dev/null; then
        echo "$tool is missing from the environment that has aaitk; run: pip install -e '.[dev]'" >&2
        exit 1
    fi
done

ruff check
ruff format --check
mypy
lint-imports
if command -v shellcheck >/dev/null; then
    find .ci/run egs tools utils -name venv -prune -o -name kaldi -prune -o -name web -prune -o \
        -name downloads -prune -o -type f \( -name '*.sh' -o -name '*.pl' -o -name run \) -exec shellcheck {} +
else
    echo "The shell scripts are not checked, as shellcheck is missing; your system's package manager has it." >&2
fi
python -m compileall -q aaitk  # many tests start Python, which may be set not to keep what it compiles
OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
