# The DNN with a second output that classifies phones.
base: dnn.yaml
loss: {phone_weight: 0.05}
