# The scene-graph parser. docs/parser.md gives its cost and results.
#   python tools/train_parser.py conf/parser.yaml network.start=parser-0.1.0.safetensors
data:
  train: data/factual/train.csv
  dev: data/factual/dev.csv
  descriptions: data/discosg/train.csv
  descriptions_dev: data/discosg/dev.csv
  unlabelled: data/flickr8k/Flickr8k.token.txt
  unlabelled_images: data/flickr8k/Flickr_8k.trainImages.txt
  teacher: en_core_web_md
  dictionary: /usr/share/dict/american-english-huge  # Debian's wamerican-huge
  repeats: 4
  joined: 3000
  description_repeats: 5
  generated: {negation: 10000, description: 14000, alt_text: 9000, names: 7000, verbs: 11000}
network:
  dropout: 0.25
train:
  output: output/parser
  steps: 6500
  batch_size: 768  # words
  learning_rate: 0.002
  warmup_steps: 60
  weight_decay: 0.05
  precision: float32
  workers: 0
  validate_steps: 1000
  save_minutes: 3
  log_steps: 100
