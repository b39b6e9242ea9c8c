# Every pretraining task at once, for a tiny model on a CPU: sh scripts/pretrain_pix2struct_tiny.sh
# 36 patches hold a simple chart at its own size.
model: {size: tiny, max_patches: 36, max_tokens: 256, table_prompt: ""}
data:
  tables: {train: tables/train, val: tables/val, weight: 80}
  code: {train: code/train, val: code/val, weight: 2}
  maths: {train: maths/train, val: maths/val, weight: 7}
  reading: {train: reading/train, val: reading/val, weight: 9}
  screenshots: {train: screenshots/train, val: screenshots/val, weight: 2}
train:
  output: run
  steps: 2000
  batch_size: 16
  learning_rate: 2.0e-3
  warmup_share: 0.05
  validate_steps: 250
