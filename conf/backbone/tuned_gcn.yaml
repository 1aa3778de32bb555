# @package _global_
# GCN as Luo, Shi and Wu (2024) train it: wide, with LayerNorm and a linear head.
defaults:
  - gcn
  - _self_

backbone:
  name: tuned_gcn
  hidden: 256
  input_dropout: 0.0
  norm: layer
  residual: true
  head: linear
  decay: all

train:
  epochs: 500
  lr: 0.001
