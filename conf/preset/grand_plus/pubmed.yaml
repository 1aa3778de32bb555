# @package _global_
preset:
  source: the GRAND+ authors' scripts of March 2022
  by_matrix:
    order:
      ppr: 6
      avg: 4
      single: 2
    warmup:
      ppr: 100
      avg: 1000
      single: 1000
dataset:
  normalize: rows
backbone:
  teleport: 0.5
  r_max: 1.0e-05
  top_k: 16
  layers: 1
  input_dropout: 0.2
  dropout: 0.0
  batch_norm: true
  node_norm: true
  batch_size: 5
  unlabelled_batch_size: 100
  pool: test
  distance: l2
  consistency: 1.0
  warmup: ${oc.select:preset.by_matrix.warmup.${backbone.matrix},100}
train:
  lr: 0.01
  weight_decay: 0.01
  clip: 0.1
  select: accuracy_and_loss
  patience: 50
