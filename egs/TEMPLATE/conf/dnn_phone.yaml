# The DNN with each frame's phone as an input. It needs a transcript or labels whenever it runs.
base: dnn.yaml
network: {phone_input: true}
