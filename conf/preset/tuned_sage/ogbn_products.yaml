# @package _global_
preset:
  source: Luo, Shi and Wu (2024), the tunedGNN scripts
backbone:
  layers: 5
  hidden: 200
  dropout: 0.5
  stem: true
  residual: false
  self_loops: true
  parts: 10
train:
  epochs: 1000
  lr: 0.003
  eval_every: 10
