# @package _global_
backbone:
  layers: 2
  hidden: 128
  dropout: 0.5
  norm: layer  # none or layer
  head: linear  # none, linear or concat
  stem: false
  residual: false
  self_loops: false
