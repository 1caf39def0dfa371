#!/usr/bin/env bash
# The Slurm launcher under the name that Kaldi's scripts know.
exec aaitk run --backend slurm "$@"
