# The DNN, warm-started, with the bottleneck features of an RNN phone classifier. It runs on audio alone.
base: dnn.yaml
classifier:
  network: {base: rnn.yaml, bottleneck: 39}
  warm_start: true
  alpha: 2
