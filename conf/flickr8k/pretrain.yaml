# Stage 2 of scripts/train_flickr8k.sh: all six losses, and the contrastive one.
task: pretrain
model:
  init: runs/flickr8k/align
  rate_multipliers:
    encoder.words: 0.2
    encoder.positions: 0.2
    encoder.segments: 0.2
    encoder.text_layers: 0.2
    encoder.feature: 0.2
    heads.contrast: 0.2
data:
  root: data/flickr8k
  features: features.h5
  splits:
    train: {path: Flickr8k.token.txt, images: Flickr_8k.trainImages.txt}
    dev: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt}
    dev100: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt, first_images: 100}
  max_length: 40
train:
  output: runs/flickr8k/pretrain
  epochs: 2
  batch_size: 64
  learning_rate: 5.0e-4
  warmup_share: 0.08
  save_minutes: 5
  keep_checkpoints: 1
