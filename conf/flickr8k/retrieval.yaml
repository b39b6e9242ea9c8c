# Stage 3 of scripts/train_flickr8k.sh: retrieval, with hard negatives from the contrastive heads.
task: retrieval
model:
  init: runs/flickr8k/pretrain
data:
  root: data/flickr8k
  features: features.h5
  splits:
    train: {path: Flickr8k.token.txt, images: Flickr_8k.trainImages.txt}
    dev: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt}
    dev100: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt, first_images: 100}
  max_length: 40
retrieval:
  negatives: [hi, ei]
  pool_size: 50
train:
  output: runs/flickr8k/retrieval
  epochs: 1
  batch_size: 64
  learning_rate: 2.0e-4
  warmup_share: 0.08
  save_minutes: 5
  keep_checkpoints: 1
