# Stage 1 of scripts/train_flickr8k.sh: fit the contrastive heads to the frozen text stream.
task: align
model:
  config: small
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
data:
  root: data/flickr8k
  features: features.h5
  splits:
    train: {path: Flickr8k.token.txt, images: Flickr_8k.trainImages.txt}
    dev: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt}
    dev100: {path: Flickr8k.token.txt, images: Flickr_8k.devImages.txt, first_images: 100}
train:
  output: runs/flickr8k/align
  epochs: 10
  batch_size: 250
  learning_rate: 1.5e-3
  warmup_share: 0.05
  weight_decay: 0.1
  save_minutes: 5
