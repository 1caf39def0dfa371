# A GVP-HMM driven by the hierarchical DNN's bottleneck. It needs a transcript or labels whenever it runs.
base: hier_dnn_rnn.yaml
network: {bottleneck: 39}
gvp: {}
