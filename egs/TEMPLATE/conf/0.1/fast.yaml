# fast as it was in aaitk 0.1, for configs that build on it.
base: light.yaml
features: {vtln: false}
encoder: {name: openai/whisper-base, layers: [1, 2, 3]}
augment: [{speed: 0.9, noise: true}, {speed: 1.1}]
network: {stride: 2, layers: 2, cells: 96, dropout: 0.2, input_dropout: 0.3}
loss: {rmse_weight: 0.5}
ensemble: 4
second_network: {type: blstm, layers: 1, dense_dropout: 0.2}
train: {learning_rate: 0.004, batch_size: 8, max_epochs: 8}
