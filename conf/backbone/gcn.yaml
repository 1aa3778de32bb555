# @package _global_
backbone:
  name: gcn
  _target_: backbones.gcn.GCN
  layers: 2
  hidden: 64
  input_dropout: 0.5
  dropout: 0.5
  norm: none  # none or layer
  residual: false
  head: none  # none or linear
  decay: first  # the layers with weight decay: first or all

train:
  epochs: 200
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
