# Sun et al. 2021's baseline: two bidirectional LSTM layers in place of the TCN's blocks.
base: tcn256.yaml
network: {type: blstm, width: 512, layers: 2, cells: 512}
