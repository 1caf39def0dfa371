#!/usr/bin/env bash
# Usage: split_data.sh [--per-utt] DIR N
PATH=$PATH:$(dirname "$0")/../tools/venv/bin
exec aaitk data split "$@"
