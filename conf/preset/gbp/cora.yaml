# @package _global_
preset:
  source: the GBP authors' transductive.sh
dataset:
  normalize: rows
backbone:
  teleport: 0.1
  degree_power: 0.5
  hidden: 64
  norm: none
  batch_size: 16
train:
  weight_decay: 0.0005
  patience: 40
