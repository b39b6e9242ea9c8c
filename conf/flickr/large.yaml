# Flickr30k retrieval, large model, with the published batch, rate, epochs and dropout. The warm-up
# and the drops of the rate come at the same shares of the run as in base.yaml.
#   ernie-vil finetune conf/flickr/large.yaml model.init=MODEL
# Published for ERNIE-ViL large: R@1 75.10 for images and 88.70 for text. This project has not run it.
task: retrieval
model:
  init: models/ernie-vil-large  # an unpacked release, or a pretraining run
  dropout: 0.1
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
  output: runs/flickr-large
  epochs: 40
  batch_size: 64  # 1,344 pairs a step: raise train.accumulation to fit your GPUs
  learning_rate: 2.0e-5
  schedule: manual_warmup_decay
  warmup_share: 0.1
  decay_shares: [0.6, 0.8]
  validate_steps: 9060
