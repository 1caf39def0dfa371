# SPARC's method, for comparison: one layer of a frozen encoder, a linear map for each speaker, and smoothing.
# SPARC itself uses layer 9 of microsoft/wavlm-large. Weight decay and input dropout stand in for the ridge penalty.
features: {vtln: false}
encoder: {name: openai/whisper-small, layers: [6]}
network: {stride: 2, width: 128, dense_layers: 0, layers: 0, input_dropout: 0.1, speaker_input: true}
loss: {type: mse}
train:
  optimiser: adamw
  learning_rate: 0.002
  weight_decay: 0.1
  schedule: one_cycle
  batch_size: 8
  max_epochs: 40
  patience: 40
