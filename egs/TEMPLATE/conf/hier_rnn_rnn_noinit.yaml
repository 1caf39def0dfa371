# hier_rnn_rnn from random weights.
base: hier_rnn_rnn.yaml
classifier: {warm_start: false, alpha: 1}
