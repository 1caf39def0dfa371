# shellcheck shell=bash disable=SC2154  # sourced by stage 1, which sets the variables
aaitk prepare demo "$corpus_dir" "$data_dir" --split "$split"
