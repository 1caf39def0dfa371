# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
aaitk download librispeech "$corpus_dir"
