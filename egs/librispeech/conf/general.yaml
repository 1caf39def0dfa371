# The ready model `general`: two small TCNs and two linear maps on the first layers of Whisper-base.
# Training is short on purpose. A TCN that fits the rules more closely follows real mouths less well.
targets: {source: rules}
align: {guess_words: true}
features: {vtln: false}
encoder:
  name: openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
  by_reference: true
  layers: [1, 2, 3, 4]
augment:
  - {speed: 0.9, microphone: true, background: true}
  - {speed: 1.1, room: true}
  - {telephone: true, noise: true}
network: {type: tcn, stride: 2, width: 96, dense_layers: 1, layers: 3, dropout: 0.1, input_dropout: 0.3}
second_network: {width: 48, dense_layers: 0, layers: 0, input_dropout: 0.1}
ensemble: 4
loss: {type: joint}
train: {optimiser: adamw, learning_rate: 0.002, weight_decay: 0.05, schedule: one_cycle, batch_size: 8, max_epochs: 1}
