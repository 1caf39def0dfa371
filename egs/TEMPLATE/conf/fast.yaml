# Two small TCNs and two small BLSTMs on the first layers of Whisper-base.
features: {vtln: false}
encoder: {name: openai/whisper-base, layers: [1, 2, 3]}
augment: [{speed: 0.9, noise: true}, {speed: 1.1}, {excerpts: true, microphone: true}]
network:
  type: tcn
  stride: 2
  width: 128
  dense_layers: 1
  layers: 2
  cells: 96
  dropout: 0.2
  input_dropout: 0.3
  speaker_input: true
  offset_reach: 300
  window_mean: true
loss: {type: joint, rmse_weight: 0.5, error_bars: true}
guide: {model: general}
ensemble: 4
second_network: {type: blstm, layers: 1, dense_dropout: 0.2}
train:
  optimiser: adamw
  learning_rate: 0.004
  weight_decay: 0.05
  schedule: one_cycle
  batch_size: 8
  max_epochs: 8
  patience: 12
