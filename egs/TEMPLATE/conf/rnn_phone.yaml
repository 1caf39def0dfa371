# The RNN with each frame's phone as an input. It needs a transcript or labels whenever it runs.
base: rnn.yaml
network: {phone_input: true}
