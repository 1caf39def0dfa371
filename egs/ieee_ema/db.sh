# shellcheck shell=bash disable=SC2154  # sourced by the template, once it has read the options
# shellcheck source=/dev/null
source "$template_dir/db.sh"
usc_timit_dir=${usc_timit_dir:-${AAITK_CORPUS_USC_TIMIT:-}}
