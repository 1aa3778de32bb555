# @package _global_
preset:
  source: the GBP authors' transductive.sh, but selected by accuracy, which validates better
dataset:
  normalize: rows
backbone:
  teleport: 0.15
  degree_power: 0.4
  hidden: 64
  norm: batch
  batch_size: 64
train:
  weight_decay: 0.2
  select: accuracy
  patience: 20
