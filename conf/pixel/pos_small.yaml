# A small tagger from random weights, for a treebank of 25,000 words on a CPU. Results: docs/pixel.md.
#   ernie-vil pixel train conf/pixel/pos_small.yaml data.train=TREEBANK.conllu
task: tag
network:
  hidden_size: 128
  num_hidden_layers: 3
  num_attention_heads: 4
  intermediate_size: 256
  num_channels: 1
  hidden_dropout_prob: 0.1
  attention_probs_dropout_prob: 0
head: {word_pooling: mean}
data:
  train: data/ud/en_ewt-ud-dev.conllu
  held_out: 0.1
train:
  output: runs/pixel/pos-small
  epochs: 30
  batch_size: 16
  learning_rate: 2.0e-3
  warmup_share: 0.05
  weight_decay: 0.05
