# Sun et al. 2021: a temporal convolutional network, trained on RMSE and PCC together.
features: {deltas: true, vtln: true}
network:
  type: tcn
  width: 256
  dense_layers: 2
  layers: 6  # residual blocks, with dilations 1 to 32
  convs_per_block: 2
  dropout: 0.2
  post_filter: true
loss: {type: joint, rmse_weight: 0.5}
train:
  optimiser: adam
  learning_rate: 0.001
  weight_decay: 0.001
  batch_size: 16
  max_epochs: 60
  patience: 8
