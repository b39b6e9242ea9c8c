model:
  network:
    width: 4
    heads: 2
    head_size: 2
    ffn_width: 8
    positions: 8
    encoder_layers: 1
    decoder_layers: 1
  max_patches: 4
  table_prompt: ''
  font: ascii.ttf
data:
  bars:
    train: bars
train:
  output: pix2struct
  steps: 2
  batch_size: 2
  learning_rate: 0.01
  workers: 0
