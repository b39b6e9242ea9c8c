# A GLUE task, chosen by data.root. Published: a mean of 74.1 on the validation sets.
# For CoLA add data.metric=matthews, and for MNLI data.validation=dev_matched.tsv.
# Not run by this project. The rate and the row's length are the authors'; the rest is our choice.
task: classify
init: Team-PIXEL/pixel-base
head: {pooling: mean, max_patches: 256}
data:
  root: data/glue/SST-2
  train: train.tsv
  validation: dev.tsv
train:
  output: runs/pixel/glue
  steps: 15000
  batch_size: 64
  learning_rate: 3.0e-5
  warmup_steps: 100
  weight_decay: 0
  validate_steps: 500
