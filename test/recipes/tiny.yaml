features: {vtln: false}
network: {width: 16, layers: 2}
train: {max_epochs: 2, batch_size: 8, learning_rate: 0.01}
