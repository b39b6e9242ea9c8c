# Parts of speech from a treebank. Published: 96.7 on English EWT.
# Not run by this project. The rate and the row's length are the authors'; the rest is our choice.
task: tag
init: Team-PIXEL/pixel-base
head: {column: upos, max_patches: 256}
data:
  root: data/ud
  train: en_ewt-ud-train.conllu
  validation: en_ewt-ud-dev.conllu
train:
  output: runs/pixel/pos
  steps: 15000
  batch_size: 64
  learning_rate: 5.0e-5
  warmup_steps: 100
  weight_decay: 0
  validate_steps: 500
