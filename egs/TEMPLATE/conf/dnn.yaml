# Xie et al. 2016: five dense layers over eleven frames of MFCCs.
network:
  type: dense
  splice: [-10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10]
  width: 512
  dense_layers: 4
  layers: 1
  dense_dropout: 0.2
  post_filter: false
loss: {type: mse}
train:
  optimiser: adamw
  learning_rate: 0.001
  weight_decay: 0.01
  schedule: one_cycle
  clip_norm: 1.0
  batch_size: 4
  max_epochs: 12
  patience: 12
