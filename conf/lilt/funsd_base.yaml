# FUNSD from the published weights, with the original's 2,000 steps of 32 pages. For a GPU.
#   ernie-vil lilt train conf/lilt/funsd_base.yaml data.root=data/funsd
# Published scores read the annotation's boxes and order: inputs.boxes=given inputs.order=given.
# This recipe has not been run.
task: forms
model:
  init: SCUT-DLVCLab/lilt-roberta-en-base
  link_rate: 100
data:
  root: data/funsd
  train: training_data
train:
  output: runs/lilt-funsd-base
  steps: 2000
  batch_size: 32
  learning_rate: 5.0e-5
  warmup_share: 0.1
