# FUNSD's entities and links on a CPU, from a small text model and a new layout stream.
#   ernie-vil lilt train conf/lilt/funsd_small.yaml data.root=data/funsd
# Results: docs/lilt.md.
task: forms
model:
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  layers: 4
  attention_dropout: 0
  frozen_words: true
  layout_rate: 4
  head_rate: 4
data:
  root: data/funsd
  train: training_data
  held_out: 20
  jitter: 0.1
train:
  output: runs/lilt-funsd
  epochs: 8
  batch_size: 2
  learning_rate: 3.0e-4
  warmup_share: 0.1
