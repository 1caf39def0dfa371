# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
aaitk prepare demo "$corpus_dir" "$data_dir" --split "$split"
