# A small TCN that trains on the demo corpus in under a minute.
base: tcn256.yaml
network: {width: 96, layers: 3, dropout: 0.1}
train: {optimiser: adamw, learning_rate: 0.003, weight_decay: 0.05, schedule: one_cycle, batch_size: 4, max_epochs: 40, patience: 40}
