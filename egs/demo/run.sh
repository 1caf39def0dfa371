#!/usr/bin/env bash
# Trains and scores a small model on the bundled synthetic corpus. Try --help.
# shellcheck disable=SC2034  # the template and local/ read these variables
recipe_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

conf=conf/demo.yaml
corpus_dir=$recipe_dir/corpus
split=text  # text, speaker or loso

# shellcheck source=/dev/null
source "$recipe_dir/../TEMPLATE/aai.sh"
