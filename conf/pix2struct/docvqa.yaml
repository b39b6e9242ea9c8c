# Answer DocVQA's questions straight from the image, with the original's number of steps.
#   ernie-vil pix2struct train conf/pix2struct/docvqa.yaml
# It is meant for several GPUs, and has not been run. The rate is a usual one for Adam.
model: {start: google/pix2struct-base, max_patches: 4096, max_tokens: 128}
data:
  docvqa: {train: data/docvqa/train/train_v1.0.json, val: data/docvqa/val/val_v1.0.json}
train:
  output: runs/docvqa
  steps: 10000
  batch_size: 64
  accumulation: 64
  recompute: true
  learning_rate: 2.0e-5
  warmup_steps: 1000
  weight_decay: 1.0e-5
  validate_steps: 1000
