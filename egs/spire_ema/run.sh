#!/usr/bin/env bash
# SPIRE EMA: a model for unknown talkers, from 38 speakers of English. See README.md, or try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/fast.yaml
test_sets="test*"
split=speaker    # speaker, text or loso
valid_speakers=  # for --split speaker, as A,B; by default the last ones by name
test_speakers=   # likewise; or none
add=             # CORPUS=DIR: another corpus to train and test on

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
