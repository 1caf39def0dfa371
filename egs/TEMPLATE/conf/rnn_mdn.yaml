# The RNN with a Gaussian output over statics and dynamics, then MLPG.
base: rnn.yaml
loss: {type: mdn, components: 1}
