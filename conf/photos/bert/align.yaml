# The align stage of `ernie-vil train-photos` with a BERT text model. The command fills in the paths.
task: align
model:
  config: small
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
train:
  output: runs/photos/align
  epochs: 10
  batch_size: 250
  learning_rate: 1.5e-3
  warmup_share: 0.05
  weight_decay: 0.1
  save_minutes: 5
