# Flickr30k retrieval, base model: the rates and steps that the original ships, at the published
# batch of 64, which makes them the published 40 epochs.
#   ernie-vil finetune conf/flickr/base.yaml model.init=MODEL
# Published for ERNIE-ViL base: R@1 74.44 for images and 86.70 for text. This project has not run it.
task: retrieval
model:
  init: models/ernie-vil-base  # an unpacked release, or a pretraining run
data:
  root: data/flickr30k
  features: features.h5  # released weights need imported bottom-up-attention features
  splits:
    train: {path: dataset_flickr30k.json, split: train}
    dev: {path: dataset_flickr30k.json, split: val}
    test: {path: dataset_flickr30k.json, split: test}
    quick_dev: {path: dataset_flickr30k.json, split: val, first_images: 200}
  validation: quick_dev  # 200,000 pairs, where all of dev has five million
  max_length: 48
retrieval:
  negatives: [ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei, ei]
  margin: 0.3
  scale: 32
train:
  output: runs/flickr-base
  steps: 90600
  batch_size: 64  # 1,344 pairs a step: raise train.accumulation to fit your GPUs
  learning_rate: 1.0e-5
  schedule: manual_warmup_decay
  warmup_steps: 9060
  decay_steps: [54360, 72480]
  validate_steps: 9060
