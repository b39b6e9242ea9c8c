# A tiny model from random weights, for a CPU. It downloads nothing.
#   ernie-vil pix2struct train conf/pix2struct/tiny.yaml data.pairs.train=DIR data.pairs.val=DIR
model: {size: tiny, max_patches: 64, max_tokens: 128, table_prompt: ""}
data:
  pairs: {train: data/pairs/train, val: data/pairs/val}
train:
  output: runs/pix2struct-tiny
  steps: 1000
  batch_size: 16
  learning_rate: 1.0e-3
  warmup_share: 0.05
  validate_steps: 200
