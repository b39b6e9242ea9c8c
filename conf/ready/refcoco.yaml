# Referring expressions on towers, for a few thousand on a CPU. A stage of scripts/train_ready.sh.
task: refcoco
model:
  init: runs/ready/pretrain
data:
  root: data/coco-sample
  features: boxes.h5  # from `ernie-vil extract --crops`
  splits:
    train: refer_train.jsonl
    val: refer_val.jsonl
    # To choose settings without looking at val: data.train=fit data.validation=tune
    fit: {path: refer_train.jsonl, photo_range: [0, 0.8]}
    tune: {path: refer_train.jsonl, photo_range: [0.8, 1]}
refcoco:
  loss: softmax
train:
  output: runs/ready/refcoco
  epochs: 5
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_share: 0.1
  weight_decay: 0.1
  keep_checkpoints: 1
