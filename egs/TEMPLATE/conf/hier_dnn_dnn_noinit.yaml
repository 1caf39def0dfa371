# hier_dnn_dnn from random weights.
base: hier_dnn_dnn.yaml
classifier: {warm_start: false, alpha: 1}
