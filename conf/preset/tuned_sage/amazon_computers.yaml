# @package _global_
preset:
  source: Luo, Shi and Wu (2024), the tunedGNN scripts
dataset:
  normalize: rows
backbone:
  layers: 4
  hidden: 64
  dropout: 0.3
  residual: false
  self_loops: true
train:
  epochs: 1000
  weight_decay: 5.0e-05
