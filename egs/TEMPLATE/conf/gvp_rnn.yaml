# A GVP-HMM driven by the RNN's bottleneck. It needs a transcript or labels whenever it runs.
base: rnn.yaml
network: {bottleneck: 39}
gvp: {}
