# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
aaitk prepare "$recipe_dir/corpus.yaml" "$corpus_dir" "$data_dir" \
  --split "$split" --valid-speakers "$valid_speakers" --test-speakers "$test_speakers" ${add:+--add "$add"}
