#!/usr/bin/env bash
# Trains the ready models and the start weights again, and puts them in the package: rebuild.sh WORK_DIR [run.sh's options]
set -euo pipefail
recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd) work=${1:?name a folder to work in}
options=(--work-dir "$work" --train-set train_vowels --stop-stage 5 "${@:2}")
# shellcheck source=/dev/null
source "$recipe/../TEMPLATE/path.sh"

"$recipe/run.sh" --conf first_pass "${options[@]}"
teacher=$work/exp/first_pass/model.safetensors
for name in general mini light_start; do
    "$recipe/run.sh" --conf "$name" --set "targets.teacher=$teacher" --tag ready "${options[@]}"
    teacher=$work/exp/general_ready/model.safetensors
done
ready=$recipe/../../aaitk/ready
python "$recipe/local/ready_model.py" "$teacher" "$ready/general.safetensors"
for name in mini light_start; do cp "$work/exp/${name}_ready/model.safetensors" "$ready/$name.safetensors"; done
