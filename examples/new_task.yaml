# Run it from the project's folder, where Python finds examples/new_task.py.
task: examples.new_task:Rating
options: {delta: 0.5}
model: {init: runs/flickr8k/pretrain}
data:
  root: data/ratings
  features: features.h5
  splits: {train: train.csv, dev: dev.csv}
  validation: dev
train: {output: runs/ratings, epochs: 3, learning_rate: 5.0e-5, warmup_share: 0.1}
