# @package _global_
backbone:
  name: gcnii
  _target_: backbones.gcnii.GCNII
  layers: 8
  hidden: 64
  dropout: 0.5
  initial: 0.1  # α
  strength: 0.5  # λ
  layer_decay: 0.01  # the weight decay of the graph layers

train:
  epochs: 1500
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
  select: loss
  patience: 100
