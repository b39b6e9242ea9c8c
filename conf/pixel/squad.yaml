# Extractive questions. Published: F1 81.4 on SQuAD 1.1.
# Not run by this project. The windows are the authors'; the rest is our choice.
task: answer
init: Team-PIXEL/pixel-base
head: {max_patches: 400, overlap: 0.4}
data:
  root: data/squad
  train: train-v1.1.json
  validation: dev-v1.1.json
train:
  output: runs/pixel/squad
  steps: 15000
  batch_size: 64
  learning_rate: 5.0e-5
  warmup_steps: 100
  weight_decay: 0
  validate_steps: 500
