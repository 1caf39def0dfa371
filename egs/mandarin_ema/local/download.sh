# shellcheck shell=bash disable=SC2154  # sourced by the template, which sets the variables
# shellcheck source=/dev/null
source "$recipe_dir/local/choose_corpus.sh"
if [[ $corpus == stem_e2va || $corpus == sait_ema ]]; then
  case $accept_terms in
  [Yy] | [Yy][Ee][Ss] | true) aaitk download "$corpus" "$corpus_dir" --accept-terms ;;
  *) aaitk download "$corpus" "$corpus_dir" ;;
  esac
fi
