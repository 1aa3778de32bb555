# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 6
      avg: 6
      single: 2
    r_max:
      ppr: 1.0e-05
      avg: 1.0e-05
      single: 1.0e-07
backbone:
  teleport: 0.05
  r_max: ${oc.select:preset.by_matrix.r_max.${backbone.matrix},1e-05}
  top_k: 64
  layers: 2
  hidden: 512
  input_dropout: 0.0
  dropout: 0.0
  batch_norm: true
  node_norm: true
  batch_size: 50
  unlabelled_batch_size: 200
  pool: test
  pool_size: 10000
  distance: kl
  consistency: 1.5
  warmup: 500
train:
  lr: 0.0001
  weight_decay: 0.0
  clip: 0.1
  select: accuracy_latest
  patience: 20
