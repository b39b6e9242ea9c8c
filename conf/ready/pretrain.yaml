# Stage 2 of scripts/train_ready.sh: the joint part learns from the captions' scene graphs.
task: pretrain
model:
  init: runs/ready/align
  rate_multipliers: {heads.contrast: 0.05, heads.words: 5}
data:
  root: data/flickr8k
  features: features.h5
  splits:  # photos.txt lists the photos to use. Those of `tune` calibrate the probabilities
    train: {path: Flickr8k.token.txt, images: photos.txt, photo_range: [0, 0.96]}
    tune: {path: Flickr8k.token.txt, images: photos.txt, photo_range: [0.96, 1]}
  validation: tune
pretraining:
  hard_share: 1.0
  pool_size: 8
  wrong_photos: 2
signal:
  false_captions:  # each one costs a pass through the text tower
    swap_attribute: 0.6
    swap_object: 0.6
    swap_role: 0.6
    replace_object: 0.02
    replace_attribute: 0.07
    replace_relation: 0.08
    add_object: 0.02
    add_attribute: 0.03
  rewordings: 0.15
  questions: 0.04
  answer_count: 200
train:
  output: runs/ready/pretrain
  epochs: 2
  batch_size: 64
  learning_rate: 1.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
  keep_checkpoints: 1
