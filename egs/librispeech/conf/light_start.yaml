# The weights that `light` starts from: a TCN and a BLSTM on MFCCs that learn to follow `general`.
# They train on from the shipped weights.
targets: {source: teacher, teacher: general}
features: {vtln: false}
augment:
  - {speed: 0.8, microphone: true, background: true}
  - {speed: 0.86, room: true, microphone: true}
  - {speed: 0.94, microphone: true, telephone: true}
  - {speed: 1.03, room: true, microphone: true, background: true}
  - {speed: 1.12, microphone: true, background: true}
  - {speed: 1.2, microphone: true, noise: true}
  - {speed: 0.98, excerpts: true, microphone: true}
network: {type: tcn, stride: 2, width: 128, dense_layers: 1, layers: 3, dropout: 0.03, input_dropout: 0.02}
second_network: {type: blstm, layers: 2, cells: 64}
ensemble: 2
loss: {type: joint}
train: {init: light_start, optimiser: adamw, learning_rate: 0.001, weight_decay: 0.05, schedule: one_cycle, batch_size: 5, max_epochs: 2}
