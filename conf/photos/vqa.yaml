# VQA on your own questions, going on from `ernie-vil train-photos`. See docs/tutorial.md.
task: vqa
model:
  init: runs/mine/pretrain
data:
  features: runs/mine/features.h5
  splits: {train: questions.csv}
train:
  output: runs/vqa
  epochs: 8
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
