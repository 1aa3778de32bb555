# @package _global_
backbone:
  name: grand
  _target_: backbones.grand.Grand
  order: 4  # N
  views: 2  # M
  drop_node: 0.5  # δ
  hidden: 32
  input_dropout: 0.0
  dropout: 0.5
  batch_norm: false
  consistency: 1.0  # λ
  sharpening: 0.5  # τ

train:
  epochs: 5000
  lr: 0.01
  weight_decay: 5e-4
  eval_splits: [valid]
  select: loss
  patience: 100
