# Four small TCNs and four small BLSTMs on the first layers of Whisper-small.
base: fast.yaml
encoder: {name: openai/whisper-small, layers: [2, 4, 6, 8]}
network: {layers: 3, cells: 128, input_dropout: 0.5}
ensemble: 8
train: {max_epochs: 6}
