# A causal TCN for live audio (`aaitk stream`). It hears 42.5 ms past each frame's time: half a frame, and 3 more.
# It starts from the ready model mini, whose splice lies one frame later, and rehearses it so as to serve unknown talkers.
features: {causal: true, deltas: false, vtln: false}
augment: [{speed: 0.9}, {speed: 1.1}, {speed: 1.15, microphone: true, background: true, rehearse: true}]
network:
  type: tcn
  causal: true
  post_filter: false
  splice: [-5, -3, -2, -1, 0, 1, 2, 3]
  width: 128
  dense_layers: 1
  layers: 4
  dropout: 0.1
  input_dropout: 0.05
  speaker_input: true
loss: {type: joint, rmse_weight: 0.7, error_bars: true}
train:
  init: auto
  optimiser: adamw
  learning_rate: 0.004
  weight_decay: 0.05
  schedule: one_cycle
  batch_size: 6
  max_epochs: 11
  patience: 11
