# VCR, base model, at the settings that the original ships.
#   ernie-vil finetune conf/vcr/base.yaml model.init=MODEL
# Published for ERNIE-ViL base: Q->AR 61.24 on val. This project has not run it.
task: vcr
model:
  init: runs/vcr-pretrain-base  # from pretrain_base.yaml; or an unpacked release
data:
  root: data/vcr
  features: VCR_resnet101_faster_rcnn_genome.lmdb
  splits: {train: train.jsonl, val: val.jsonl, test: test.jsonl}
  validation: val
  max_length: 80
vcr:
  ground_truth_features: VCR_gt_resnet101_faster_rcnn_genome.lmdb
  qa_max_length: 60
train:
  output: runs/vcr-base
  steps: 26640  # four epochs of 6,654 steps: each batch of questions takes two
  batch_size: 64
  learning_rate: 2.0e-5
  schedule: manual_warmup_decay
  warmup_steps: 6654
  decay_steps: [13308, 19962]
  validate_steps: 6660
