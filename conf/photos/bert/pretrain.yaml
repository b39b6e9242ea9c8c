# The pretrain stage of `ernie-vil train-photos` with a BERT text model. The command fills in the paths.
task: pretrain
model:
  init: runs/photos/align
  frozen_text_layers: 4
  rate_multipliers:  # what is already trained moves slowly
    text_prefix: 0.1
    encoder.feature: 0.1
    heads.contrast: 0.1
    heads.words.bias: 20  # it has the word frequencies to learn, and few steps
pretraining:
  feature_dropout: 0.3
train:
  output: runs/photos/pretrain
  epochs: 1.25
  batch_size: 48
  learning_rate: 5.0e-4
  warmup_share: 0.08
  save_minutes: 5
  keep_checkpoints: 1
