# Stage 1 of 3: a new base model learns to read. docs/pix2struct-pretraining.md makes the data.
# It is meant for GPUs, and has not been run. The rate has not been tuned.
model: {size: base, tokenizer: google/deplot, max_patches: 128, max_tokens: 128}
data:
  reading: {train: data/pix2struct/reading/train, val: data/pix2struct/reading/val}
train:
  output: runs/pix2struct-warm-up
  steps: 30000
  batch_size: 256
  accumulation: 4
  learning_rate: 3.0e-4
  warmup_steps: 1000
  validate_steps: 2000
