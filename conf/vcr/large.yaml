# VCR, large model, with the published batch, rate, epochs, layer decay and dropout. The warm-up
# and the drops of the rate come at the same shares of the run as in base.yaml.
#   ernie-vil finetune conf/vcr/large.yaml model.init=MODEL
# Published for ERNIE-ViL large: Q->AR 65.81 on val. This project has not run it.
task: vcr
model:
  init: runs/vcr-pretrain-large  # from pretrain_large.yaml; or an unpacked release
  dropout: 0.1
  layer_decay_rate: 0.9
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
  output: runs/vcr-large
  epochs: 6
  batch_size: 64
  learning_rate: 1.0e-4
  schedule: manual_warmup_decay
  warmup_share: 0.25
  decay_shares: [0.5, 0.75]
  validate_steps: 6654
