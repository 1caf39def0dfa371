# The ready model `general`: a TCN on the first layers of Whisper-base. local/rebuild.sh gives it first_pass as its teacher.
# Training is short on purpose. A network that fits the rules more closely follows real mouths less well.
targets: {source: rules, teacher_share: 0.5}
align: {guess_words: true}
features: {vtln: false}
encoder:
  name: openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
  by_reference: true
  layers: [1, 2, 3]
augment:
  - {speed: 0.88, microphone: true, background: true}
  - {speed: 1.1, room: true}
  - {speed: 1.15, microphone: true, telephone: true, noise: true}
  - {speed: 0.94, room: true, microphone: true}
  - {speed: 1.03, room: true, microphone: true, background: true}
  - {speed: 0.92, excerpts: true, microphone: true}
  - {speed: 1.02, excerpts: true, room: true}
  - {speed: 1.1, excerpts: true, microphone: true, background: true}
network: {type: tcn, stride: 2, width: 128, dense_layers: 1, layers: 3, dropout: 0.1, input_dropout: 0.2, window_mean: true}
loss: {type: joint, rmse_weight: 0.6}
train: {optimiser: adamw, learning_rate: 0.002, weight_decay: 0.05, schedule: one_cycle, batch_size: 12, max_epochs: 2}
