# Stage 3 of scripts/train_flickr8k.sh: retrieval, with hard negatives from the contrastive heads.
task: retrieval
model:
  init: runs/flickr8k/pretrain
  network: {match_weight: 0.4}
  frozen_text_layers: 4
  rate_multipliers:  # what is already trained moves slowly
    text_prefix: 0.1
    encoder.feature: 0.1
    heads.contrast: 0.1
data:
  root: data/flickr8k
  features: features.h5
  splits:
    train: {path: Flickr8k.token.txt, images: Flickr_8k.trainImages.txt}
    dev: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt}
    dev100: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt, first_images: 100}
retrieval:
  negatives: [hi, ei]
  pool_size: 50
  loss: softmax  # its logits are on the scale of the similarity that they are added to
  feature_dropout: 0.3
train:
  output: runs/flickr8k/retrieval
  epochs: 0.4
  batch_size: 48
  learning_rate: 3.0e-4
  warmup_share: 0.08
  save_minutes: 5
  keep_checkpoints: 1
