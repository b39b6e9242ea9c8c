# Pretrain a new layout stream on pages without labels. For GPUs; it has not been run at size.
#   ernie-vil lilt train conf/lilt/pretrain.yaml data.train=data/pages
# The text stream, which is trained already, learns at a tenth of the rate (our choice).
task: pretrain
model:
  text_encoder: FacebookAI/roberta-base
  layout_rate: 10
  head_rate: 10
data:
  train: data/pages
  held_out: 200
train:
  output: runs/lilt-pretrain
  epochs: 5
  batch_size: 96
  accumulation: 6
  learning_rate: 1.0e-5
  warmup_share: 0.1
  validate_steps: 2000
