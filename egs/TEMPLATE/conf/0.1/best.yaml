# best as it was in aaitk 0.1, for configs that build on it.
base: fast.yaml
encoder: {name: openai/whisper-small, layers: [2, 4, 6, 8]}
network: {layers: 3, cells: 128, input_dropout: 0.5}
ensemble: 6
train: {max_epochs: 6}
