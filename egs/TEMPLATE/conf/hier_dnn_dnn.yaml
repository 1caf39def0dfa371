# The DNN, warm-started, with the bottleneck features of a DNN phone classifier. It runs on audio alone.
base: dnn.yaml
classifier:
  network: {base: dnn.yaml, bottleneck: 39}
  warm_start: true
  alpha: 2
