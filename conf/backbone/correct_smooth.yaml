# @package _global_
# The recipe behind Table 4: an MLP on features and a spectral embedding, then C&S.
defaults:
  - override /features: spectral
  - override /post: correct_smooth_fixed
  - override /pacing: exponential

backbone:
  name: correct_smooth
  _target_: backbones.mlp.MLP
  layers: 3
  hidden: 200
  dropout: 0.5
  norm: batch
  batch_size: null

train:
  epochs: 299
  lr: 0.01
