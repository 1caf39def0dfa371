# Three small TCNs on the first layers of Whisper-base.
base: light.yaml
features: {vtln: false}
encoder: {name: openai/whisper-base, layers: [2, 3]}
augment: [{speed: 0.9, noise: true}, {speed: 1.1}]
network: {input_dropout: 0.3}
ensemble: 3
train: {max_epochs: 8}
