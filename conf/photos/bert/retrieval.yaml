# The retrieval stage of `ernie-vil train-photos` with a BERT text model. The command fills in the paths.
task: retrieval
model:
  init: runs/photos/pretrain
  network: {match_weight: 0.4}
  frozen_text_layers: 4
  rate_multipliers:  # what is already trained moves slowly
    text_prefix: 0.1
    encoder.feature: 0.1
    heads.contrast: 0.1
retrieval:
  negatives: [hi, ei]
  pool_size: 50
  loss: softmax  # its logits are on the scale of the similarity that they are added to
  feature_dropout: 0.3
train:
  output: runs/photos/retrieval
  epochs: 0.4
  batch_size: 48
  learning_rate: 3.0e-4
  warmup_share: 0.08
  save_minutes: 5
  keep_checkpoints: 1
