# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 20
      avg: 4
      single: 2
dataset:
  normalize: rows
backbone:
  teleport: 0.2
  r_max: 1.0e-07
  top_k: 32
  layers: 2
  hidden: 64
  input_dropout: 0.5
  dropout: 0.7
  batch_norm: false
  node_norm: false
  batch_size: 50
  unlabelled_batch_size: 100
  pool: test
  distance: l2
  consistency: 1.5
  warmup: 1000
train:
  lr: 0.01
  weight_decay: 0.001
  select: accuracy_and_loss
  patience: 200
