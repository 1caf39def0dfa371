# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
aaitk prepare spire_ema "$corpus_dir" "$data_dir" \
  --split "$split" --valid-speakers "$valid_speakers" --test-speakers "$test_speakers" ${add:+--add "$add"}
