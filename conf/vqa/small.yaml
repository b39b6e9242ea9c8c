# VQA with the small network, for a few thousand questions on a CPU.
#   ernie-vil finetune conf/vqa/small.yaml model.init=runs/flickr8k/pretrain
# Without pretraining:
#   model.init=null model.config=small model.text_encoder=sentence-transformers/all-MiniLM-L6-v2
task: vqa
model:
  init: runs/flickr8k/pretrain
  frozen_text_layers: 6
  dropout: 0
  network: {answer_hidden_size: 1024}
  rate_multipliers: {heads.vqa: 10}
data:
  root: data/coco-sample
  features: features.h5
  splits:
    train: {path: vqa_train_questions.json, labels: vqa_train_annotations.json}
    val: {path: vqa_val_questions.json, labels: vqa_val_annotations.json}
    # To choose settings without looking at val: data.train=fit data.validation=tune
    fit: {path: vqa_train_questions.json, labels: vqa_train_annotations.json, photo_range: [0, 0.8]}
    tune: {path: vqa_train_questions.json, labels: vqa_train_annotations.json, photo_range: [0.8, 1]}
vqa:
  answer_count: 500
train:
  output: runs/vqa-small
  epochs: 7
  batch_size: 32
  learning_rate: 2.0e-4
  warmup_share: 0.1
