#!/usr/bin/env bash
# Builds tools/venv with aaitk, its extras and the tested versions. `make_venv.sh dev` adds the linters and pytest.
#
#   PYTHON             the interpreter
#   AAITK_TORCH        cpu or cuda; by default cuda only where there is an NVIDIA GPU. It matters on Linux alone
#   AAITK_TORCH_INDEX  where torch's CPU build is, if not in PyTorch's own index
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

fail() {
    echo "$1" >&2
    exit 1
}

pip() { venv/bin/python -m pip --disable-pip-version-check "$@"; }

create_venv() {
    local python
    for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv --clear venv
            return
        fi
        [[ -z ${PYTHON:-} ]] || fail "PYTHON=$PYTHON is not Python 3.11 or later; name another"
    done
    fail "aaitk needs Python 3.11 or later; install it, or name it in PYTHON"
}

wants_cpu_torch() {
    [[ $(uname -s) == Linux && ${AAITK_TORCH:-} != cuda ]] || return 1
    [[ ${AAITK_TORCH:-} == cpu ]] || ! nvidia-smi --list-gpus &>/dev/null
}

# On Linux, PyPI's torch brings several GB of CUDA libraries.
install_cpu_torch() {
    local pin index=${AAITK_TORCH_INDEX:-https://download.pytorch.org/whl/cpu}
    pin=$(grep '^torch==' constraints.txt)
    # It may be installed already, or in a folder that pip is set to look in.
    pip install --quiet --no-deps --no-index "$pin" 2>/dev/null && return
    echo "Installing torch's CPU build. To train on another machine's GPU, see docs/recipes.md."
    pip install --no-deps --index-url "$index" --timeout 8 --retries 1 "$pin+cpu" ||
        echo "The CPU build cannot be had from $index, so PyPI's is used. It works as well, but takes several GB."
}

[[ ${AAITK_TORCH:-cpu} =~ ^(cpu|cuda)$ ]] || fail "AAITK_TORCH=$AAITK_TORCH: write cpu or cuda"
echo "Installing aaitk${1:+[$1]} in $PWD/venv. This happens once, and takes a few minutes."
pip --version &>/dev/null || create_venv
if wants_cpu_torch; then
    install_cpu_torch
elif [[ ${AAITK_TORCH:-} == cuda && $(pip show torch 2>/dev/null) == *+cpu* ]]; then
    pip uninstall --yes torch
fi
pip install --prefer-binary --constraint constraints.txt --editable "..[train${1:+,$1}]"
cp constraints.txt venv/installed.txt
[[ -z ${1:-} ]] || cp constraints.txt "venv/installed-$1.txt"
