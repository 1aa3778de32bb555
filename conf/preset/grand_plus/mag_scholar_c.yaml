# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 10
      avg: 10
      single: 2
backbone:
  teleport: 0.2
  r_max: 1.0e-05
  top_k: 32
  layers: 2
  hidden: 64
  input_dropout: 0.0
  dropout: 0.2
  batch_norm: false
  node_norm: false
  batch_size: 20
  unlabelled_batch_size: 20
  pool: test
  pool_size: 10000
  distance: l2
  consistency: 1.0
  warmup: 1000
  embed: true
train:
  lr: 0.01
  weight_decay: 0.0
  select: accuracy_latest
  patience: 20
