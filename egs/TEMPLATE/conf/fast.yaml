# Three small TCNs on the first layers of Whisper-base.
base: light.yaml
features: {vtln: false}
encoder: {name: openai/whisper-base, layers: [1, 2, 3]}
augment: [{speed: 0.9, noise: true}, {speed: 1.1}]
network: {dropout: 0.2, input_dropout: 0.3}
loss: {rmse_weight: 0.5}
ensemble: 3
train: {batch_size: 8, max_epochs: 8}
