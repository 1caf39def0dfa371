# A GVP-HMM driven by the hierarchical RNN's bottleneck. It needs a transcript or labels whenever it runs.
base: hier_rnn_rnn.yaml
network: {bottleneck: 39}
gvp: {}
