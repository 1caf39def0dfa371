# Four small TCNs on the first layers of Whisper-small.
base: fast.yaml
encoder: {name: openai/whisper-small, layers: [2, 4, 6, 8]}
ensemble: 4
train: {max_epochs: 6}
