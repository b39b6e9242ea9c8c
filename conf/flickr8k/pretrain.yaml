# Stage 2 of scripts/train_flickr8k.sh: all six losses, and the contrastive one.
task: pretrain
model:
  init: runs/flickr8k/align
  frozen_text_layers: 4
  rate_multipliers:  # what is already trained moves slowly
    text_prefix: 0.1
    encoder.feature: 0.1
    heads.contrast: 0.1
    heads.words.bias: 20  # it has the word frequencies to learn, and few steps
data:
  root: data/flickr8k
  features: features.h5
  splits:
    train: {path: Flickr8k.token.txt, images: Flickr_8k.trainImages.txt}
    dev: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt}
    dev100: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt, first_images: 100}
pretraining:
  feature_dropout: 0.3
train:
  output: runs/flickr8k/pretrain
  epochs: 1.25
  batch_size: 48
  learning_rate: 5.0e-4
  warmup_share: 0.08
  save_minutes: 5
  keep_checkpoints: 1
