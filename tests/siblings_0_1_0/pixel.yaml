task: classify
network:
  hidden_size: 8
  num_hidden_layers: 2
  num_attention_heads: 2
  num_channels: 1
  intermediate_size: 8
  positions: 9
render:
  fonts: ascii.ttf
data:
  train: grades.csv
train:
  output: pixel
  steps: 2
  batch_size: 2
  learning_rate: 0.01
  workers: 0
