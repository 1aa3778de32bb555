# @package _global_
preset:
  source: the FastGCN authors' Reddit setting; untuned on this graph
dataset:
  normalize: standardize
backbone:
  samples: 400
