# Task pretraining on VCR's own text and regions, large model. large.yaml fine-tunes the result.
#   ernie-vil pretrain conf/vcr/pretrain_large.yaml model.init=MODEL
# The losses are the paper's. The schedule is our choice, and has not been run or tuned on VCR.
task: vcr_pretrain
model:
  init: models/ernie-vil-large  # an unpacked release, or a pretraining run
data:
  root: data/vcr
  features: VCR_resnet101_faster_rcnn_genome.lmdb
  splits: {train: train.jsonl, val: val.jsonl}
  validation: val
  max_length: 80
vcr:
  ground_truth_features: VCR_gt_resnet101_faster_rcnn_genome.lmdb
  qa_max_length: 60
train:
  output: runs/vcr-pretrain-large
  epochs: 5
  batch_size: 256
  learning_rate: 3.0e-5
  schedule: linear_warmup_decay
  warmup_share: 0.1
  validate_steps: 1664
