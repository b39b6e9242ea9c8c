task: forms
model:
  text_encoder: ../../lilt/reference/roberta
  layers: 1
data:
  train: pages.jsonl
train:
  output: lilt
  steps: 2
  batch_size: 2
  learning_rate: 0.01
  workers: 0
