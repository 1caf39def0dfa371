#!/usr/bin/env bash
# Usage: fix_data_dir.sh DIR
PATH=$PATH:$(dirname "$0")/../tools/venv/bin
exec aaitk data fix "$@"
