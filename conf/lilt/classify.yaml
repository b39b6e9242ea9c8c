# Kinds of document, from a folder with a subfolder of pages for each. It has not been run at size.
#   ernie-vil lilt train conf/lilt/classify.yaml data.root=data/documents
task: classify
model:
  init: SCUT-DLVCLab/lilt-roberta-en-base
data:
  root: data/documents
  train: train
  validation: val
train:
  output: runs/lilt-classify
  epochs: 5
  batch_size: 16
  learning_rate: 2.0e-5
  warmup_share: 0.1
  validate_steps: 500
