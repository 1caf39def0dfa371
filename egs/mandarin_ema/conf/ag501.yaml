# An AG501 corpus with the 13 channels of Xie et al. (2016). Copy this into the corpus's folder as corpus.yaml,
# and give your own folders and channels. docs/corpora.md explains every key.
name: ag501
language: zh
speakers:
  S1: S1
ema: pos/*.pos
audio: wav/*.wav
sensors: {TD: 4, TB: 5, TT: 6, LI: 7, LL: 8, UL: 9, RC: 10}  # RC is the right corner of the mouth
head_correction:  # done, apply or skip
transcripts: text.tsv  # a recording's name, a tab, and its pinyin or characters
held_out_texts: 50     # the paper's validation and test sets
