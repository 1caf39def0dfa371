# The ready model `mini`: a causal TCN on MFCCs that learns to follow `general`.
# It trains on from the shipped weights, which saves over 20 minutes.
# It hears 52.5 ms past each frame's time: half a frame, and 4 more.
targets: {source: teacher, teacher: general}
features: {causal: true, deltas: false, vtln: false}
augment:
  - {speed: 0.8, room: true, microphone: true, background: true}
  - {speed: 0.88, microphone: true, background: true}
  - {speed: 0.93, room: true, microphone: true}
  - {speed: 0.96, microphone: true, telephone: true}
  - {speed: 1.01, room: true, microphone: true, background: true}
  - {speed: 1.06, room: true, microphone: true}
  - {speed: 1.16, room: true, microphone: true, background: true}
  - {speed: 1.2, microphone: true, noise: true}
  - {speed: 0.88, excerpts: true, microphone: true}
  - {speed: 0.95, excerpts: true, microphone: true}
  - {speed: 1.02, excerpts: true, room: true, microphone: true}
  - {speed: 1.07, excerpts: true, microphone: true}
  - {speed: 1.13, excerpts: true, microphone: true, background: true}
network:
  type: tcn
  causal: true
  post_filter: false
  splice: [-4, -2, -1, 0, 1, 2, 3, 4]
  width: 128
  dense_layers: 1
  layers: 4
  dropout: 0.03
  input_dropout: 0.03
loss: {type: joint}
train: {init: mini, optimiser: adamw, learning_rate: 0.0003, weight_decay: 0.05, schedule: one_cycle, batch_size: 5, max_epochs: 1}
