# The second training stage of `ernie-vil demo`, which fills in the paths.
task: retrieval
model:
  init: runs/demo/pretrain
data:
  root: runs/demo/scenes
  features: features.h5
  splits: {train: train.tsv, dev: dev.tsv}
retrieval:
  negatives: [hi, hi, ei, ec]
  pool_size: 20
train:
  output: runs/demo/retrieval
  steps: 100
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_share: 0.1
