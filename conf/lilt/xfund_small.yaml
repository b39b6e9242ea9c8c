# Chinese forms on a CPU, with the layout stream that funsd_small.yaml trained on English ones.
#   ernie-vil lilt join runs/lilt-funsd sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 \
#       --layers 4 --out runs/lilt-multilingual
#   ernie-vil lilt train conf/lilt/xfund_small.yaml data.root=data/xfund-zh
# PaddleOCR's layout has one box for each entity, so the words' boxes give its ends away, whatever
# inputs.boxes is. Scores on it are higher than on new pages.
# Results: docs/lilt.md.
task: forms
model:
  init: runs/lilt-multilingual
  attention_dropout: 0
  frozen_words: true
  layout_rate: 4
  head_rate: 4
inputs:
  window: 256
  overlap: 32
data:
  root: data/xfund-zh
  train: train.json
  jitter: 0.1
train:
  output: runs/lilt-xfund
  epochs: 2
  batch_size: 1
  learning_rate: 3.0e-4
  warmup_share: 0.1
