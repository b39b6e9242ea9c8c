# Stage 2 of 3: masked screenshots to simplified HTML.
# It is meant for GPUs, and has not been run. Set the steps by the number of your pages.
model: {start: runs/pix2struct-warm-up, max_patches: 2048, max_tokens: 128}
data:
  screenshots: {train: data/pix2struct/screenshots/train, val: data/pix2struct/screenshots/val}
train:
  output: runs/pix2struct-screenshots
  steps: 100000
  batch_size: 256
  accumulation: 32
  learning_rate: 2.0e-4
  warmup_steps: 1000
  validate_steps: 2000
