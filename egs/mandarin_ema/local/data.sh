# shellcheck shell=bash disable=SC2154  # sourced by stage 1, which sets the variables
aaitk prepare stem_e2va "$corpus_dir" "$data_dir" --split "$split" --transcripts "$recipe_dir/local/transcripts.tsv"
