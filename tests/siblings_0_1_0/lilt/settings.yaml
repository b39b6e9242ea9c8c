# The resolved settings of this run, written by ernie-vil.
task: forms
model:
  init: null
  text_encoder: ../../lilt/reference/roberta
  layers: 1
  neighbours: true
  dropout: null
  attention_dropout: null
  frozen_words: false
  layout_rate: 1.0
  head_rate: 1.0
  link_rate: 30.0
inputs:
  boxes: segment
  order: reading
  window: 512
  overlap: 128
data:
  root: .
  train:
  - pages.jsonl
  validation: []
  held_out: 0
  jitter: 0.0
  repair_boxes: false
forms:
  links:
  - question
  - answer
  link_weight: 0.2
masking:
  token_rate: 0.15
  box_rate: 0.15
train:
  output: lilt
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
