# The bundled scene-graph parser. docs/parser.md gives its cost and results.
#   python tools/train_parser.py conf/parser.yaml
data:
  train: data/factual/train.csv
  dev: data/factual/dev.csv
  unlabelled: data/flickr8k/Flickr8k.token.txt
  unlabelled_images: data/flickr8k/Flickr_8k.trainImages.txt
  teacher: en_core_web_md
train:
  output: output/parser
  steps: 5000
  batch_size: 768  # words
  learning_rate: 0.003
  warmup_steps: 60
  weight_decay: 0.05
  precision: float32
  workers: 0
  validate_steps: 1000
  save_minutes: 3
  log_steps: 100
