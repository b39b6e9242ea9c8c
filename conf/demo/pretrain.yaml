# The first training stage of `ernie-vil demo`, which fills in the paths.
task: pretrain
model:
  config: tiny
  vocab: runs/demo/scenes/vocab.txt
  dropout: 0.0
data:
  root: runs/demo/scenes
  features: features.h5
  splits: {train: train.tsv, dev: dev.tsv}
  validation: dev
pretraining:
  contrast: true
train:
  output: runs/demo/pretrain
  steps: 300
  batch_size: 48
  learning_rate: 2.0e-3
  warmup_share: 0.1
