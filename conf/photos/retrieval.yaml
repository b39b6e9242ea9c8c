# The last stage of `ernie-vil train-photos`: reranking the photos that are hardest to tell apart.
task: retrieval
model:
  init: runs/photos/pretrain
  rate_multipliers: {heads.contrast: 0.1}
retrieval:
  negatives: [hi, hi, hi, ei]
  pool_size: 16
  loss: softmax
train:
  output: runs/photos/retrieval
  epochs: 1
  batch_size: 64
  learning_rate: 5.0e-4
  warmup_share: 0.1
  keep_checkpoints: 1
