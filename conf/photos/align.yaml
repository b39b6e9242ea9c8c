# The first stage of `ernie-vil train-photos`: fit the towers' adapters. It fills in the paths.
task: align
model:
  towers: google/siglip2-base-patch16-224
train:
  output: runs/photos/align
  epochs: 6
  batch_size: 512
  learning_rate: 3.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
