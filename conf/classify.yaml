# A label for a text and its photo, learned on frozen SigLIP 2 towers. See docs/own-tasks.md.
#   ernie-vil finetune conf/classify.yaml data.root=FOLDER
task: classify
model:
  towers: google/siglip2-base-patch16-224
data:
  root: data/classify
  features: features.h5
  splits: {train: train.csv, dev: dev.csv}
  validation: dev
  max_length: 64
train:
  output: runs/classify
  epochs: 3
  learning_rate: 3.0e-4
  warmup_share: 0.1
