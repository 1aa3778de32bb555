# @package _global_
backbone:
  name: gat
  _target_: backbones.gat.GAT
  hidden: 8  # per head
  heads: 8
  output_heads: 1
  dropout: 0.6

train:
  epochs: 1000
  lr: 0.005
  weight_decay: 5e-4
  eval_splits: [valid]
  select: loss
  patience: 100
