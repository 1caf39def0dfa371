# Six small TCNs on the first layers of Whisper-small.
base: fast.yaml
encoder: {name: openai/whisper-small, layers: [4, 6]}
ensemble: 6
train: {max_epochs: 6}
