# Pointing with your own phrases, going on from `ernie-vil train-photos`. See docs/tutorial.md.
task: refcoco
model:
  init: runs/mine/pretrain
data:
  features: boxes.h5  # from `ernie-vil extract --crops`
  splits: {train: phrases.csv}
refcoco:
  loss: softmax
train:
  output: runs/refcoco
  epochs: 5
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
