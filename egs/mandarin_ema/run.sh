#!/usr/bin/env bash
# Mandarin: STEM-E2VA, SAIT-EMA, or an AG501 corpus of your own. See README.md, or try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/hier_rnn_rnn.yaml
test_sets="test*"
corpus=          # stem_e2va, sait_ema or a YAML file; by default, what the corpus folder holds
accept_terms=no  # yes: fetch STEM-E2VA without being asked to accept its terms
split=text       # text, speaker or loso
valid_speakers=  # for --split speaker, as A,B; by default the last ones by name
test_speakers=   # likewise; or none
add=             # CORPUS=DIR: another corpus to train and test on

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
