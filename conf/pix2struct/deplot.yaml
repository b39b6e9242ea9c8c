# Fine-tune DePlot on your own charts: folders in which NAME.csv is the table of NAME.png.
#   ernie-vil pix2struct train conf/pix2struct/deplot.yaml data.charts.train=DIR data.charts.val=DIR
# It is meant for a GPU. The rate is a usual one for Adam, and has not been tuned.
model: {start: google/deplot, max_patches: 2048, max_tokens: 512}
data:
  charts: {train: data/charts/train, val: data/charts/val}
train:
  output: runs/deplot
  epochs: 5
  batch_size: 16
  accumulation: 16
  recompute: true
  learning_rate: 1.0e-5
  warmup_share: 0.1
  weight_decay: 1.0e-5
  validate_steps: 200
