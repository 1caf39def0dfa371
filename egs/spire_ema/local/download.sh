# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
aaitk download spire_ema "$corpus_dir"
