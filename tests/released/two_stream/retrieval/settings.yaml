# The resolved settings of this run, written by ernie-vil.
task: retrieval
model:
  init: null
  config: network.json
  vocab: vocab.txt
  text_encoder: null
  dropout: 0.0
  network: {}
  frozen_text_layers: 0
  layer_decay_rate: 0.0
  text_init_layers: null
  n_layers: null
  rate_multipliers: {}
  rate_multipliers_file: null
data:
  root: .
  features:
  - features.h5
  splits:
    train:
    - path: train.tsv
      labels: null
      split: null
      images: null
      first_images: null
      photo_range: null
      features: []
      graphs: null
    dev:
    - path: dev.tsv
      labels: null
      split: null
      images: null
      first_images: null
      photo_range: null
      features: []
      graphs: null
  train:
  - train
  validation: null
  exclude: []
  max_missing: 0.01
  max_length: 48
  max_regions: 101
train:
  output: retrieval
  steps: 4
  batch_size: 6
  seed: 0
  learning_rate: 0.01
  schedule: linear_warmup_decay
  warmup_steps: 0
  decay_steps: []
  decay_ratio: 0.1
  weight_decay: 0.01
  clip_norm: 1.0
  accumulation: 1
  precision: auto
  recompute: false
  shard_optimizer: false
  workers: 0
  bad_step_limit: 5
  save_steps: 2
  save_minutes: 15.0
  keep_checkpoints: 3
  validate_steps: 0
  log_steps: 10
retrieval:
  negatives:
  - ei
  - ec
  hard_negatives: null
  pool_size: 100
  loss: circle
  margin: 0.3
  scale: 32.0
  feature_dropout: 0.0
  contrast: true
  reference_captions: 8192
  shortlist: 16
