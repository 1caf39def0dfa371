# shellcheck shell=bash
# Where the corpora are, to save typing --corpus-dir: one AAITK_CORPUS_<RECIPE> each, here or in the environment.
# AAITK_CORPUS_IEEE_EMA=/corpora/IEEE-EMA
# AAITK_CORPUS_MANDARIN_EMA=/corpora/STEM-E2VA
