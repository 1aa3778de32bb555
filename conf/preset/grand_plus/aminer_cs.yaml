# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 6
      avg: 4
      single: 2
dataset:
  normalize: standardize
backbone:
  teleport: 0.1
  r_max: 1.0e-05
  top_k: 64
  layers: 1
  input_dropout: 0.0
  dropout: 0.0
  batch_norm: true
  node_norm: false
  batch_size: 20
  unlabelled_batch_size: 100
  pool: test
  pool_size: 10000
  distance: kl
  consistency: 1.5
  warmup: 100
train:
  lr: 0.01
  weight_decay: 0.01
  select: accuracy_latest
  patience: 10
