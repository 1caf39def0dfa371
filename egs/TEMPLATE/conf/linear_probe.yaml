# SPARC's method, for comparison: one layer of a frozen encoder, a linear map and smoothing.
# SPARC itself uses layer 9 of microsoft/wavlm-large. Weight decay and input dropout stand in for the ridge penalty.
features: {vtln: false}
encoder: {name: openai/whisper-small, layers: [6]}
network: {width: 32, dense_layers: 0, layers: 0, input_dropout: 0.1, post_filter: true}
loss: {type: mse}
train:
  optimiser: adamw
  learning_rate: 0.003
  weight_decay: 0.1
  schedule: one_cycle
  batch_size: 8
  max_epochs: 15
  patience: 15
