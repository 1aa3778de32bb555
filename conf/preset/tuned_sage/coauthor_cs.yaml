# @package _global_
preset:
  source: Luo, Shi and Wu (2024), the tunedGNN scripts
dataset:
  normalize: rows
backbone:
  layers: 2
  hidden: 512
  dropout: 0.5
  residual: true
  self_loops: true
train:
  epochs: 1500
  weight_decay: 0.0005
