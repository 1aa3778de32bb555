# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 6
      avg: 4
      single: 2
    top_k:
      ppr: 64
      avg: 64
      single: 32
backbone:
  teleport: 0.2
  r_max: 1.0e-06
  top_k: ${oc.select:preset.by_matrix.top_k.${backbone.matrix},64}
  layers: 2
  hidden: 1024
  input_dropout: 0.0
  dropout: 0.0
  batch_norm: true
  node_norm: true
  batch_size: 50
  unlabelled_batch_size: 200
  pool: test
  pool_size: 10000
  distance: kl
  consistency: 0.8
  warmup: 500
train:
  lr: 0.001
  weight_decay: 1.0e-05
  select: accuracy_latest
  patience: 30
