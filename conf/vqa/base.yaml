# VQA v2 with ERNIE-ViL base. Published: 73.18 on test-dev (Yu et al., arXiv 2006.16934).
# The settings are those published for the large model.
# This project has not run it. docs/vqa.md says where the files come from.
#   ernie-vil finetune conf/vqa/base.yaml
#   ernie-vil evaluate conf/vqa/base.yaml --model runs/vqa-base --split test --out result.json
task: vqa
model:
  init: models/ernie-vil-base
  dropout: 0.1
  layer_decay_rate: 0.9
  rate_multipliers: {heads.vqa: 2.5}
data:
  root: data
  features: coco/features.h5
  splits:
    train:
      path: vqa/v2_OpenEnded_mscoco_train2014_questions.json
      labels: vqa/v2_mscoco_train2014_annotations.json
    val:
      path: vqa/v2_OpenEnded_mscoco_val2014_questions.json
      labels: vqa/v2_mscoco_val2014_annotations.json
    test: vqa/v2_OpenEnded_mscoco_test2015_questions.json
    genome:
      path: visual_genome/question_answers.json
      features: visual_genome/features.h5
  train: [train, val]
  max_length: 16
vqa:
  extra_splits: genome
  extra_epochs: 2
train:
  output: runs/vqa-base
  epochs: 15
  batch_size: 256
  learning_rate: 1.0e-4
  schedule: manual_warmup_decay
  warmup_steps: 3710
  decay_steps: [15100, 22590]
  decay_ratio: 0.1
