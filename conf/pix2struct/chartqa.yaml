# Answer ChartQA's questions straight from the image, with the original's number of steps.
#   ernie-vil pix2struct train conf/pix2struct/chartqa.yaml
# It is meant for several GPUs, and has not been run. The rate is a usual one for Adam.
model: {start: google/matcha-base, max_patches: 4096, max_tokens: 128}
data:
  chartqa: {train: data/chartqa/train, val: data/chartqa/val}
train:
  output: runs/chartqa
  steps: 10000
  batch_size: 64
  accumulation: 64
  recompute: true
  learning_rate: 2.0e-5
  warmup_steps: 1000
  weight_decay: 1.0e-5
  validate_steps: 1000
