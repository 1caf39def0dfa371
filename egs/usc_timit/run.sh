#!/usr/bin/env bash
# USC-TIMIT's EMA: four speakers of American English. See README.md, or try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/tcn256.yaml
test_sets="test*"
split=text       # text, speaker or loso
valid_speakers=  # for --split speaker, as A,B; by default the last ones by name
test_speakers=   # likewise; or none
add=             # CORPUS=DIR: another corpus to train and test on

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
