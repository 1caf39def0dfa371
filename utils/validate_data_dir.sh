#!/usr/bin/env bash
# Usage: validate_data_dir.sh [--no-wav] DIR
PATH=$PATH:$(dirname "$0")/../tools/venv/bin
arguments=()
for argument; do
  # These switch off demands that aaitk does not make.
  [[ $argument =~ ^--(no-feats|no-text|no-spk-sort|non-print)$ ]] || arguments+=("$argument")
done
exec aaitk data validate "${arguments[@]}"
