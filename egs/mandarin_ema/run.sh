#!/usr/bin/env bash
# Mandarin EMA: STEM-E2VA, SAIT-EMA, or an AG501 corpus of your own. See README.md, or try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/tcn256.yaml
split=text  # text, speaker or loso

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
