# VQA on towers, for a few thousand questions on a CPU. A stage of scripts/train_ready.sh.
task: vqa
model:
  init: runs/ready/pretrain
data:
  root: data/coco-sample
  features: features.h5  # cells, as for pretraining
  splits:
    train: {path: vqa_train_questions.json, labels: vqa_train_annotations.json, photo_range: [0, 0.9]}
    tune: {path: vqa_train_questions.json, labels: vqa_train_annotations.json, photo_range: [0.9, 1]}
    val: {path: vqa_val_questions.json, labels: vqa_val_annotations.json}
  validation: tune
vqa:
  answer_count: 700
train:
  output: runs/ready/vqa
  epochs: 8
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
  keep_checkpoints: 1
