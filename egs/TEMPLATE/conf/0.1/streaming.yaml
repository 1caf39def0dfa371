# streaming as it was in aaitk 0.1, for configs that build on it.
features: {causal: true, deltas: false}
augment: [{speed: 0.9}, {speed: 1.1}]
network:
  type: tcn
  causal: true
  post_filter: false
  splice: [-3, -2, -1, 0, 1, 2, 3]
  width: 128
  dense_layers: 1
  layers: 3
  dropout: 0.2
  input_dropout: 0.15
  speaker_input: true
loss: {type: joint, error_bars: true}
train:
  optimiser: adamw
  learning_rate: 0.003
  weight_decay: 0.05
  schedule: one_cycle
  batch_size: 8
  max_epochs: 16
  patience: 16
