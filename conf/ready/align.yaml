# Stage 1 of scripts/train_ready.sh: fit the towers' adapters. More epochs overfit.
task: align
model:
  towers: google/siglip2-base-patch16-224
data:
  root: data/flickr8k
  features: features.h5
  splits:  # photos.txt lists the photos to use. Those of `tune` calibrate the probabilities
    train: {path: Flickr8k.token.txt, images: photos.txt, photo_range: [0, 0.96]}
    tune: {path: Flickr8k.token.txt, images: photos.txt, photo_range: [0.96, 1]}
train:
  output: runs/ready/align
  epochs: 3
  batch_size: 500
  learning_rate: 1.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
