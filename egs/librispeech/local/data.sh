# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
options=(--split "$split" --transcripts "${transcripts:-$recipe_dir/local/transcripts.tsv}")
[[ $split != speaker ]] || options+=(--valid-speakers "$valid_speakers" --test-speakers "$test_speakers")
aaitk prepare librispeech "$corpus_dir" "$data_dir" "${options[@]}"
python "$recipe_dir/local/other_vowels.py" "$data_dir/train" "$data_dir/train_vowels"
