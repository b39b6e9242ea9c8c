# PIXEL base, as its authors pretrained it on 3.2 billion words. Not run by this project.
# Their rate falls along a cosine to 1e-5; this one falls along a line to 0.
task: pretrain
data:
  root: data/text
  train: [wikipedia.txt, books.txt]
  held_out: 0.0001
train:
  output: runs/pixel/base
  steps: 1000000
  batch_size: 256
  learning_rate: 1.5e-4
  warmup_share: 0.05
  weight_decay: 0.05
  validate_steps: 10000
