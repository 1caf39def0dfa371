# A GVP-HMM driven by the DNN's bottleneck. It needs a transcript or labels whenever it runs.
base: dnn.yaml
network: {bottleneck: 39}
gvp: {}
