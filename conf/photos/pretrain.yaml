# The second stage of `ernie-vil train-photos`: the joint part learns from the scene graphs.
task: pretrain
model:
  init: runs/photos/align
  rate_multipliers: {heads.contrast: 0.1}
pretraining:
  hard_share: 1.0
  pool_size: 16
signal:
  false_captions:
    swap_attribute: 1.0
    swap_object: 1.0
    swap_role: 1.0
    replace_attribute: 0.1
    replace_relation: 0.1
train:
  output: runs/photos/pretrain
  epochs: 2
  batch_size: 64
  learning_rate: 1.0e-3
  warmup_share: 0.1
  keep_checkpoints: 1
