# RefCOCO+ with ERNIE-ViL large. Published: 74.24 on val (Yu et al., arXiv 2006.16934).
# This project has not run it. docs/refcoco.md says where the files come from.
#   ernie-vil finetune conf/refcoco_plus/large.yaml
#   ernie-vil evaluate conf/refcoco_plus/large.yaml --model runs/refcoco-large --split testA --out testA.json
task: refcoco
model:
  init: models/ernie-vil-large
  dropout: 0.2
  layer_decay_rate: 0.9
data:
  root: data/refcoco_plus
  features: detected.h5
  splits:
    train: {path: refs(unc).p, split: train}
    val: {path: refs(unc).p, split: val}
    testA: {path: refs(unc).p, split: testA}
    testB: {path: refs(unc).p, split: testB}
  validation: val
  max_length: 80
refcoco:
  ground_truth_features: ground_truth.h5
train:
  output: runs/refcoco-large
  epochs: 30
  batch_size: 128
  learning_rate: 1.0e-4
  schedule: manual_warmup_decay
  warmup_steps: 940  # one epoch
  decay_steps: [3290, 4700, 7050]
  decay_ratio: 0.2
  validate_steps: 940
