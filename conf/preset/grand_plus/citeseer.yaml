# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 10
      avg: 2
      single: 2
dataset:
  normalize: rows
backbone:
  teleport: 0.4
  r_max: 1.0e-07
  top_k: 32
  layers: 2
  hidden: 256
  input_dropout: 0.0
  dropout: 0.0
  batch_norm: false
  node_norm: false
  batch_size: 50
  unlabelled_batch_size: 100
  pool: test
  distance: l2
  consistency: 0.8
  warmup: 500
train:
  lr: 0.001
  weight_decay: 0.001
  select: accuracy_and_loss
  patience: 200
