# Pretraining that a CPU can do, to try the commands on a text file of your own.
#   ernie-vil pixel train conf/pixel/pretrain_small.yaml data.train=TEXT.txt
task: pretrain
network:
  hidden_size: 128
  num_hidden_layers: 3
  num_attention_heads: 4
  intermediate_size: 256
  decoder_hidden_size: 128
  decoder_num_hidden_layers: 1
  decoder_num_attention_heads: 4
  decoder_intermediate_size: 256
  num_channels: 1
  hidden_dropout_prob: 0
  attention_probs_dropout_prob: 0
head: {max_patches: 64}
data:
  train: data/text/corpus.txt
  held_out: 0.05
train:
  output: runs/pixel/pretrain-small
  steps: 2000
  batch_size: 16
  learning_rate: 2.0e-3
  warmup_share: 0.05
  weight_decay: 0.05
  validate_steps: 500
