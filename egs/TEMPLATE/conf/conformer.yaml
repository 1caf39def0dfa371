# A small Conformer on MFCCs, at 50 frames a second.
augment: [{speed: 0.9}, {speed: 1.1}]
network:
  type: conformer
  stride: 2
  width: 96
  dense_layers: 1
  layers: 3
  dropout: 0.1
  input_dropout: 0.05
  speaker_input: true
  offset_reach: 300
  heads: 4
  context: 32
  kernel: 15
  expansion: 2
loss: {type: joint, rmse_weight: 0.7, error_bars: true}
train:
  optimiser: adamw
  learning_rate: 0.003
  weight_decay: 0.05
  schedule: one_cycle
  batch_size: 4
  max_epochs: 12
  patience: 12
