# Named entities from CoNLL columns. Published: F1 89.5 on CoNLL-2003.
# Not run by this project. The rate and the row's length are the authors'; the rest is our choice.
task: tag
init: Team-PIXEL/pixel-base
head: {max_patches: 196}
data:
  root: data/conll2003
  train: train.txt
  validation: valid.txt
train:
  output: runs/pixel/ner
  steps: 15000
  batch_size: 64
  learning_rate: 5.0e-5
  warmup_steps: 100
  weight_decay: 0
  validate_steps: 500
