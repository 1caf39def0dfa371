# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
# shellcheck source=/dev/null
source "$recipe_dir/local/choose_corpus.sh"
options=(--split "$split" --valid-speakers "$valid_speakers" --test-speakers "$test_speakers" ${add:+--add "$add"})
if [[ $corpus == stem_e2va ]]; then
  options+=(--transcripts "$recipe_dir/local/transcripts.tsv")
fi
aaitk prepare "$corpus" "$corpus_dir" "$data_dir" "${options[@]}"
