task: pretrain
model: {config: network.json, vocab: vocab.txt, dropout: 0}
data: {features: features.h5, max_length: 48, splits: {train: train.tsv, dev: dev.tsv}}
train: {output: pretrain, steps: 4, batch_size: 6, learning_rate: 0.01, save_steps: 2, workers: 0}
