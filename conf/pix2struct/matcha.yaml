# Stage 3 of 3: MatCha's mixture. The weights are our choice.
# It is meant for GPUs, and has not been run. Set model.start to continue from your own stage 2.
model: {start: google/pix2struct-base, max_patches: 2048, max_tokens: 512}
data:
  tables: {train: data/pix2struct/tables/train, val: data/pix2struct/tables/val, weight: 35}
  code: {train: data/pix2struct/code/train, val: data/pix2struct/code/val, weight: 5}
  maths: {train: data/pix2struct/maths/train, val: data/pix2struct/maths/val, weight: 40}
  screenshots:
    {train: data/pix2struct/screenshots/train, val: data/pix2struct/screenshots/val, weight: 20}
train:
  output: runs/matcha
  steps: 100000
  batch_size: 256
  accumulation: 32
  learning_rate: 1.0e-4
  warmup_steps: 1000
  validate_steps: 2000
