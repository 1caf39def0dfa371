# The most accurate system that needs nothing downloaded: a small TCN and a small BLSTM on MFCCs.
# They start from the shipped weights light_start, and rehearse those so as to serve unknown talkers.
features: {vtln: false}
augment: [{speed: 0.9}, {speed: 1.1}, {speed: 1.15, microphone: true, background: true, rehearse: true}]
network:
  type: tcn
  stride: 2
  width: 128
  dense_layers: 1
  layers: 3
  dropout: 0.1
  input_dropout: 0.05
  speaker_input: true
  offset_reach: 300
ensemble: 2
second_network: {type: blstm, layers: 2, cells: 64, dense_dropout: 0.1}
loss: {type: joint, rmse_weight: 0.7, error_bars: true}
train:
  init: auto
  optimiser: adamw
  learning_rate: 0.004
  weight_decay: 0.05
  schedule: one_cycle
  batch_size: 4
  max_epochs: 7
  patience: 7
