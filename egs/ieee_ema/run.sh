#!/usr/bin/env bash
# IEEE-EMA, split as by Sun et al. (2021). See README.md, or try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/tcn256.yaml
test_sets="test*"
usc_timit_dir=   # adds F5 to the validation set and the others as test_usc_timit; downloaded if not there
split=speaker    # speaker, text or loso
valid_speakers=  # for --split speaker, as A,B; by default the paper's
test_speakers=   # likewise; or none
add=             # CORPUS=DIR: another corpus to train and test on

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
