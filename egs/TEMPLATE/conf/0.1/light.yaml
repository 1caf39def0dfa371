# light as it was in aaitk 0.1, for configs that build on it.
augment: [{speed: 0.9}, {speed: 1.1}]
network: {type: tcn, width: 128, dense_layers: 1, layers: 4, dropout: 0.1, input_dropout: 0.05, speaker_input: true, offset_reach: 300}
loss: {type: joint, rmse_weight: 0.7, error_bars: true}
train:
  optimiser: adamw
  learning_rate: 0.003
  weight_decay: 0.05
  schedule: one_cycle
  batch_size: 4
  max_epochs: 12
  patience: 12
