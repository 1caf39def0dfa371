# shellcheck shell=bash
# Every stage of every recipe. A recipe's run.sh sets recipe_dir, its defaults and any options of its own, then
# sources this file.
set -euo pipefail

template_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
: "${recipe_dir:?run.sh must set recipe_dir}"

# What run.sh assigns at the start of a line is a default, and an option too.
recipe_options=$(sed -nE '/^(recipe|template)_dir=/d; s/^([a-z][a-z0-9_]*)=.*/\1/p' "${BASH_SOURCE[1]}" | tr '\n' ' ')
shared_options="stage stop_stage conf set sweep tag corpus_dir work_dir train_set valid_set test_sets
    cmd nj threads ngpu processes nodes checkpoint_seconds"
# shellcheck disable=SC2034,SC2206  # for parse_options.sh; split into names
options=($shared_options $recipe_options)

# The environment must not set an option by chance, so only run.sh's own assignments are kept.
default() { [[ " $recipe_options " == *" $1 "* ]] || printf -v "$1" %s "$2"; }
# shellcheck disable=SC2034  # read by name below
stage=0 stop_stage=8 set=() sweep=() tag="" cmd="" nj="" threads="" ngpu=0 processes="" nodes=1 checkpoint_seconds=60
default conf conf/tcn256.yaml
default corpus_dir ""
default work_dir "$recipe_dir"
default train_set train
default valid_set valid
default test_sets test
default split ""

# shellcheck disable=SC2034,SC2154  # for parse_options.sh; `default` sets the variables
help_message="usage: $0 [options]

Stages: 0 download, 1 data directories, 2 features and targets, 3 phone alignment, 4 phone classifier,
5 inversion network, 6 GVP-HMM, 7 prediction, 8 scores and pictures. Finished work is reused.

  --stage N, --stop-stage N  the first and last stage to run (0 and 8)
  --conf FILE                the system, looked up here, in the recipe, then in the template ($conf)
  --set KEY=VALUE            change one key, such as train.max_epochs=10 or seed=1; repeatable
  --sweep KEY=A,B,...        run and compare each value, such as conf=tcn128,tcn256 or seed=0,1,2; repeatable
  --tag NAME                 names the experiment exp/<conf>_NAME (by default it is made from --set)
  --corpus-dir DIR           where the corpus is, or is downloaded to
  --work-dir DIR             where everything is written (the recipe's folder)
  --train-set, --valid-set NAME, --test-sets 'NAME ...'   ($train_set, $valid_set, $test_sets)
  --cmd LAUNCHER             how jobs are run (see $template_dir/cmd.sh)
  --nj N                     feature jobs for each set (one a core, up to 8)
  --threads N                most threads of each training process (one a core, up to 8; 1 in a sweep)
  --ngpu N                   GPUs on each node (0)
  --processes N, --nodes N   data-parallel CPU processes on each node (1), and nodes (1)
  --checkpoint-seconds N     time between checkpoints (60)
$(for name in $recipe_options; do
    [[ " $shared_options " =~ [[:space:]]${name}[[:space:]] ]] ||
        sed -nE "s/^$name=([^#]*[^ #])? *(# *(.*))?\$/  --${name//_/-} VALUE: \\3 (\\1)/p" "${BASH_SOURCE[1]}"
done)"

# shellcheck source=/dev/null
source "$template_dir/../../utils/parse_options.sh"
if [[ $# -gt 0 || ! $stage =~ ^[0-9]+$ || ! $stop_stage =~ ^[0-9]+$ ]]; then
    echo "$0: ${1:+unexpected argument $1; }stages are whole numbers and every option takes one value; see --help" >&2
    exit 2
fi

asked_cmd=$cmd
for file in path.sh cmd.sh db.sh; do
    # shellcheck source=/dev/null
    if [[ -f $recipe_dir/$file ]]; then source "$recipe_dir/$file"; else source "$template_dir/$file"; fi
done
cmd=${asked_cmd:-$cmd}
for folder in "$recipe_dir" "$template_dir"; do
    [[ ! -f $folder/conf/slurm.conf ]] || export AAITK_SLURM_CONF=${AAITK_SLURM_CONF:-$folder/conf/slurm.conf}
done

# The shell leaves the tilde in --work-dir=~/x as it is.
work_dir=${work_dir/#\~\//$HOME/} corpus_dir=${corpus_dir/#\~\//$HOME/}
[[ $work_dir == /* ]] || work_dir=$PWD/$work_dir
known_corpus=$(basename "$recipe_dir" | tr -c 'a-zA-Z0-9\n' _ | tr '[:lower:]' '[:upper:]')
known_corpus=AAITK_CORPUS_$known_corpus
corpus_dir=${corpus_dir:-${!known_corpus:-$work_dir/downloads/$(basename "$recipe_dir")}}
# shellcheck disable=SC2034,SC2154  # for local/data.sh; `default` sets split
data_dir=$work_dir/data prepare_options=(--split "$split")
for value in ${set[@]+"${set[@]}"}; do [[ $value != corpus.* ]] || prepare_options+=("--set=${value#corpus.}"); done

arguments=()
for name in recipe_dir work_dir conf tag train_set valid_set test_sets split \
    cmd nj threads ngpu processes nodes checkpoint_seconds; do
    arguments+=("--${name//_/-}=${!name}")
done
for value in ${set[@]+"${set[@]}"}; do arguments+=("--set=$value"); done
for value in ${sweep[@]+"${sweep[@]}"}; do arguments+=("--sweep=$value"); done
aaitk stage check "${arguments[@]}"

# Passes SIGTERM on to the command, and after that or Ctrl-C waits for its checkpoint before ending the recipe.
stoppable() {
    local status=0 stopped=0
    (trap - INT && exec "$@") &
    trap 'stopped=143; kill $! 2>/dev/null || :' TERM
    trap 'stopped=130' INT
    wait $! || status=$?
    until wait; do :; done
    trap - INT TERM
    return $((stopped ? stopped : status))
}

titles=("download" "data directories" "features and targets" "phone alignment" "phone classifier"
    "inversion network" "GVP-HMM" "prediction" "scores and pictures")
for ((number = 10#$stage; number <= 10#$stop_stage && number <= 8; number++)); do
    echo "Stage $number: ${titles[number]}"
    # shellcheck source=/dev/null
    case $number in
    0) [[ ! -f $recipe_dir/local/download.sh ]] || (source "$recipe_dir/local/download.sh") ;;
    1) (source "$recipe_dir/local/data.sh") ;;
    esac
    ((number == 1)) || stoppable aaitk stage "$number" "${arguments[@]}"
done
