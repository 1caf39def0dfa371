# Sun et al. 2021: the TCN with 512 channels.
base: tcn256.yaml
network: {width: 512}
