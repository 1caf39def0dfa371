# shellcheck shell=bash disable=SC2034
# How jobs are run. Choose one line, here or in a cmd.sh of the recipe's own; --cmd overrides it.
cmd="aaitk run"
# cmd="aaitk run --backend slurm --mem 4G"  # options are mapped by conf/slurm.conf
# cmd="queue.pl --mem 4G"                   # or any launcher with Kaldi's grammar
