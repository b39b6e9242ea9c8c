# The resolved settings of this run, written by ernie-vil.
model:
  start: null
  size: null
  network:
    width: 4
    heads: 2
    head_size: 2
    ffn_width: 8
    positions: 8
    encoder_layers: 1
    decoder_layers: 1
  tokenizer: null
  max_patches: 4
  max_tokens: 512
  table_prompt: ''
  font: ascii.ttf
  dropout: 0.0
  z_loss: 0.0001
data:
  bars:
    train: bars
    val: null
    images: null
    weight: 1.0
train:
  output: pix2struct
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
