# The teacher of `general`: a linear map of the encoder's output, which learns the rules on running speech.
# It cannot fit them closely, and so follows real mouths better than a network that can.
base: general.yaml
targets: {teacher_share: 0}
augment:
  - {speed: 0.88, microphone: true, background: true}
  - {speed: 1.1, room: true}
  - {speed: 1.15, microphone: true, telephone: true, noise: true}
  - {speed: 0.94, room: true, microphone: true}
  - {speed: 1.03, room: true, microphone: true, background: true}
network: {width: 48, dense_layers: 0, layers: 0, input_dropout: 0.1, window_mean: false}
loss: {rmse_weight: 0.5}
train: {batch_size: 8, max_epochs: 1}
