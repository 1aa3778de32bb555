# @package _global_
preset:
  source: the GBP authors' inductive.sh for propagation and network; dropout and optimiser untuned
backbone:
  teleport: 0.2
  degree_power: 0.2
  layers: 4
  hidden: 1024
  input_dropout: 0.0
  dropout: 0.1
  residual: true
train:
  lr: 0.001
