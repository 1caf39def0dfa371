# hier_rnn_rnn for transcripts with no lexicon: the classifier learns sentencepiece units by CTC.
base: hier_rnn_rnn.yaml
classifier:
  loss: {type: ctc, units: 64}
