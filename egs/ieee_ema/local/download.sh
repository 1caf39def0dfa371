# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
aaitk download ieee_ema "$corpus_dir"
if [[ -n $usc_timit_dir ]]; then
  aaitk download usc_timit "$usc_timit_dir"
fi
