# The resolved settings of this run, written by ernie-vil.
task: classify
init: null
network:
  hidden_size: 8
  num_hidden_layers: 2
  num_attention_heads: 2
  intermediate_size: 8
  decoder_hidden_size: 512
  decoder_num_hidden_layers: 8
  decoder_num_attention_heads: 16
  decoder_intermediate_size: 2048
  num_channels: 1
  positions: 9
  hidden_dropout_prob: 0.1
  attention_probs_dropout_prob: 0.1
  layer_norm_eps: 1.0e-12
  decoder_norm_eps: 1.0e-05
  norm_pix_loss: true
head:
  max_patches: null
  overlap: 0.4
  mask_rate: 0.25
  column: null
  word_pooling: first
  pooling: mean
  regression: null
  unanswerable: null
  max_answer_patches: 100
render:
  font_size: 13.333333333333334
  baseline: 12.0
  color: false
  fonts:
  - ascii.ttf
data:
  root: .
  train:
  - grades.csv
  validation: null
  held_out: 0.0
  metric: null
  max_missing: 0.01
train:
  output: pixel
  steps: 2
  batch_size: 2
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
  save_steps: 0
  save_minutes: 15.0
  keep_checkpoints: 3
  validate_steps: 0
  log_steps: 10
