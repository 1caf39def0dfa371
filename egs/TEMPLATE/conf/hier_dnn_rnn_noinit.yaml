# hier_dnn_rnn from random weights.
base: hier_dnn_rnn.yaml
classifier: {warm_start: false, alpha: 1}
