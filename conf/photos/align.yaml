# The first stage of `ernie-vil train-photos`: fit the towers' adapters. It fills in the paths.
task: align
model:
  towers: google/siglip2-base-patch16-224
data:
  max_length: 65
train:
  output: runs/photos/align
  epochs: 12
  batch_size: 512
  learning_rate: 2.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
