# The paper's pretraining: Conceptual Captions and SBU, 700,000 steps at batch 512 on eight GPUs.
#   sh scripts/run_pretraining.sh conf/pretrain/large.yaml
# data/README.md says how to download both corpora and extract their features.
task: pretrain
model:
  config: large
  text_encoder: google-bert/bert-large-uncased
data:
  root: data
  splits:
    train:
      - {path: cc3m, features: cc3m.h5}
      - {path: sbu, features: sbu.h5}
  max_length: 36
  max_regions: 37
train:
  output: runs/pretrain_large
  steps: 700000
  batch_size: 512
  learning_rate: 1.0e-4
  schedule: noam_decay
  warmup_steps: 10000  # our choice: the paper does not give it
  log_steps: 100
