# The DNN with a Gaussian output over statics and dynamics, then MLPG.
base: dnn.yaml
loss: {type: mdn, components: 1}
