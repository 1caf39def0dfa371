# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
# Sets $corpus, unless --corpus did, from what the corpus folder holds.
if [[ -z $corpus ]]; then
  if [[ -f $corpus_dir/corpus.yaml ]]; then
    corpus=$corpus_dir/corpus.yaml
  elif [[ -d $corpus_dir && -n $(find -L "$corpus_dir" \( -iname '*.pos' -o -iname '*[FM]00?.zip' \) -print -quit) ]]; then
    corpus=sait_ema
  else
    corpus=stem_e2va
  fi
fi
