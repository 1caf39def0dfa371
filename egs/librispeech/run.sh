#!/usr/bin/env bash
# The ready models, from transcribed English speech and no EMA. See README.md, or try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/general.yaml
transcripts=                   # a table of the utterances to use, with their words; by default local/transcripts.tsv
split=speaker                  # text or speaker
valid_speakers=1688,1998,2414  # for --split speaker, as A,B
test_speakers=367,533,2033     # likewise; or none

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
