# @package _global_
preset:
  source: the FastGCN authors' Reddit setting; untuned on this graph
backbone:
  samples: 400
