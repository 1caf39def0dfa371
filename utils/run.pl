#!/usr/bin/env bash
# The local launcher under the name that Kaldi's scripts know.
exec aaitk run "$@"
