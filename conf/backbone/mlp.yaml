# @package _global_
defaults:
  - override /pacing: exponential

backbone:
  name: mlp
  _target_: backbones.mlp.MLP
  layers: 3
  hidden: 256
  dropout: 0.5
  norm: none  # none, layer or batch
  batch_size: null  # nodes; null is the full batch

train:
  epochs: 200
  eval_every: 2
