# Referring expressions with the small network, for a few thousand on a CPU.
#   ernie-vil finetune conf/refcoco_plus/small.yaml model.init=runs/flickr8k/pretrain
# Without pretraining:
#   model.init=null model.config=small model.text_encoder=sentence-transformers/all-MiniLM-L6-v2
task: refcoco
model:
  init: runs/flickr8k/pretrain
  frozen_text_layers: 6
  dropout: 0
  rate_multipliers: {encoder.location: 30}
data:
  root: data/coco-sample
  features: features.h5
  splits:
    train: refer_train.jsonl
    val: refer_val.jsonl
    # To choose settings without looking at val: data.train=fit data.validation=tune
    fit: {path: refer_train.jsonl, photo_range: [0, 0.8]}
    tune: {path: refer_train.jsonl, photo_range: [0.8, 1]}
refcoco:
  loss: softmax
train:
  output: runs/refcoco-small
  epochs: 6
  batch_size: 32
  learning_rate: 5.0e-4
  warmup_share: 0.1
