# Three small TCNs and three small BLSTMs on the first layers of Whisper-small.
base: fast.yaml
encoder: {name: openai/whisper-small, layers: [2, 4, 6, 8]}
network: {layers: 3, input_dropout: 0.5}
second_network: {cells: 128}
ensemble: 6
train: {max_epochs: 6}
