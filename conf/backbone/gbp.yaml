# @package _global_
backbone:
  name: gbp
  _target_: backbones.gbp.GBP
  teleport: 0.1  # α
  degree_power: 0.5  # ρ
  tolerance: 1e-3
  layers: 2
  hidden: 64
  input_dropout: 0.5
  dropout: 0.5
  norm: none  # none, layer or batch
  residual: false
  batch_size: 512  # nodes; null is the full batch

train:
  epochs: 1000
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
  select: loss
  patience: 40
