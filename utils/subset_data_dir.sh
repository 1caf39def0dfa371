#!/usr/bin/env bash
# Usage: subset_data_dir.sh [OPTION] SOURCE [COUNT] DESTINATION
PATH=$PATH:$(dirname "$0")/../tools/venv/bin
exec aaitk data subset "$@"
