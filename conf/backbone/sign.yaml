# @package _global_
defaults:
  - override /pacing: exponential

backbone:
  name: sign
  _target_: backbones.sign.SIGN
  hops: 2
  hidden: 128
  dropout: 0.5
  batch_size: null  # nodes; null is the full batch

train:
  epochs: 100
  eval_every: 2
