# The paper's pretraining: Conceptual Captions and SBU, 700,000 steps at batch 512 on eight GPUs.
#   sh scripts/run_pretraining.sh conf/pretrain/base.yaml
# The held-out split and the contrastive heads are ours. docs/submissions.md has the whole route.
task: pretrain
model:
  config: base
  text_encoder: google-bert/bert-base-uncased
data:
  root: data
  splits:
    train:
      - {path: cc3m, features: cc3m.h5, photo_range: [0, 0.999]}
      - {path: sbu, features: sbu.h5}
    held_out: {path: cc3m, features: cc3m.h5, photo_range: [0.999, 1]}
  validation: held_out
  allow_trained_on: true  # the web repeats photos; the run says how many held-out ones it trains on
  max_length: 36
  max_regions: 37
pretraining:
  contrast: true  # so that the model can search, and rerank a shortlist
train:
  output: runs/pretrain_base
  steps: 700000
  batch_size: 512
  learning_rate: 1.0e-4
  schedule: noam_decay
  warmup_steps: 10000  # our choice: the paper does not give it
  validate_steps: 10000
  log_steps: 100
