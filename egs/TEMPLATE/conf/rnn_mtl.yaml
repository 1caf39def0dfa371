# The RNN with a second output that classifies phones.
base: rnn.yaml
loss: {phone_weight: 0.05}
