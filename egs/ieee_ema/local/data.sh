# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
allow_absent=
if [[ $split == speaker ]]; then
  [[ -n $valid_speakers$test_speakers ]] || allow_absent=yes
  valid_speakers=${valid_speakers:-M04${usc_timit_dir:+,usc_timit_F5}}
  test_speakers=${test_speakers:-M01}
fi
aaitk prepare ieee_ema "$corpus_dir" "$data_dir" ${usc_timit_dir:+--unseen "usc_timit=$usc_timit_dir"} \
  --split "$split" --valid-speakers "$valid_speakers" --test-speakers "$test_speakers" \
  ${allow_absent:+--allow-absent} ${add:+--add "$add"}
