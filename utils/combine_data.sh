#!/usr/bin/env bash
# Usage: combine_data.sh DESTINATION SOURCE...
PATH=$PATH:$(dirname "$0")/../tools/venv/bin
exec aaitk data combine "$@"
